"""Counting, neighbourhood and linear models, none of which needs torch."""
