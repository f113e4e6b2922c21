"""Intervals and tests. The unit is the user: arrays are users by metrics."""

import numpy as np
from scipy.special import stdtr, stdtrit

from warmstart.arrays import Array

CONFIDENCE = 0.95


def margins(values: Array) -> Array:
    """Half the width of each mean's t interval. Needs two users."""
    margin: Array = stdtrit(len(values) - 1, (1 + CONFIDENCE) / 2) * _standard_error(values)
    return margin


def paired_p_values(differences: Array) -> Array:
    """Two-sided paired t-tests. Needs two users."""
    count, mean, error = len(differences), np.abs(differences.mean(axis=0)), _standard_error(differences)
    varies = error > 1e-12
    p_values = 2 * stdtr(count - 1, -mean / np.where(varies, error, 1))
    # Without any spread there is no t. The sign test's value does not make two users a certainty.
    return np.where(varies, p_values, np.where(mean > 1e-12, 0.5 ** (count - 1), 1.0))


def holm(p_values: Array) -> Array:
    """Holm-Bonferroni adjusted values; each column is one family of tests."""
    order = np.argsort(p_values, axis=0)
    scaled = np.take_along_axis(p_values, order, axis=0) * np.arange(len(p_values), 0, -1)[:, None]
    adjusted = np.empty_like(p_values)
    np.put_along_axis(adjusted, order, np.minimum(np.maximum.accumulate(scaled, axis=0), 1), axis=0)
    return adjusted


def _standard_error(values: Array) -> Array:
    error: Array = values.std(axis=0, ddof=1) / np.sqrt(len(values))
    return error
