"""EM for one-dimensional Gaussian mixtures, one mixture per row."""

import numpy as np

from warmstart.arrays import Array
from warmstart.kernels.compile import parallel, prange, serial

# Keeps a component that owns no value from dividing by zero.
_EMPTY = 1e-14


@serial
def _expect(values: Array, weights: Array, means: Array, variances: Array, shares: Array) -> float:
    """Fill `shares[value, component]` with the responsibilities, and return the mean log-likelihood."""
    offsets = np.log(weights) - 0.5 * np.log(2 * np.pi * variances)
    sharpness = 0.5 / variances
    likelihood = 0.0
    for i in range(len(values)):
        share = shares[i]
        peak = -np.inf
        for k in range(len(means)):
            share[k] = offsets[k] - sharpness[k] * (values[i] - means[k]) ** 2
            peak = max(peak, share[k])
        total = 0.0
        for k in range(len(means)):
            share[k] = np.exp(share[k] - peak)
            total += share[k]
        for k in range(len(means)):
            share[k] /= total
        likelihood += peak + np.log(total)
    return likelihood / len(values)


@serial
def _maximise(values: Array, shares: Array, floor: float, weights: Array, means: Array, variances: Array) -> None:
    for k in range(len(means)):
        mass, moment, spread = _EMPTY, 0.0, 0.0
        for i in range(len(values)):
            mass += shares[i, k]
            moment += shares[i, k] * values[i]
        mean = moment / mass
        for i in range(len(values)):
            spread += shares[i, k] * (values[i] - mean) ** 2
        weights[k], means[k], variances[k] = mass / len(values), mean, spread / mass + floor


@parallel
def fit_row_mixtures(
    rows: Array, components: int, floors: Array, iterations: int, tolerance: float
) -> tuple[Array, Array, Array, Array]:
    """Return the weights, means and variances (rows by components), and each value's likeliest component.

    EM starts from equal slices of the sorted values, adds the row's floor to every variance, and stops when the
    mean log-likelihood moves by less than `tolerance`.
    """
    count, width = rows.shape
    weights, means, variances = (
        np.empty((count, components)),
        np.empty((count, components)),
        np.empty((count, components)),
    )
    labels = np.empty((count, width), np.int32)
    for row in prange(count):
        values = rows[row].astype(np.float64)
        shares = np.zeros((width, components))
        for rank, i in enumerate(np.argsort(values)):
            shares[i, rank * components // width] = 1
        _maximise(values, shares, floors[row], weights[row], means[row], variances[row])
        previous = -np.inf
        for _ in range(iterations):
            likelihood = _expect(values, weights[row], means[row], variances[row], shares)
            _maximise(values, shares, floors[row], weights[row], means[row], variances[row])
            if abs(likelihood - previous) < tolerance:
                break
            previous = likelihood
        _expect(values, weights[row], means[row], variances[row], shares)
        for i in range(width):
            labels[row, i] = np.argmax(shares[i])
    return weights, means, variances, labels
