"""Measuring a model on users that it was not fitted on."""
