"""Protocols, one experiment runner, one set of statistics, tuning and reports."""
