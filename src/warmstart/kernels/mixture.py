"""EM fits a one-dimensional Gaussian mixture to each row."""

import numpy as np

from warmstart.arrays import Array
from warmstart.kernels.compile import parallel, prange, serial

# This keeps a component that owns no value from dividing by zero.
_EMPTY = 1e-14


@serial
def _exp(x: float) -> float:
    """Compute e^max(x, -50) for x up to zero, to about twelve digits. Unlike the library's, this vectorises."""
    y = max(x, -50.0) / 512
    z = 1 + y * (
        1 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24 + y * (1 / 120 + y * (1 / 720 + y * (1 / 5040 + y / 40320))))))
    )
    for _ in range(9):
        z *= z
    return z


@serial
def _expect(values: Array, weights: Array, means: Array, variances: Array, shares: Array, scratch: Array) -> float:
    """Fill `shares[component, value]` with the responsibilities, and return the mean log-likelihood."""
    components, width = shares.shape
    maxima, totals = scratch[0], scratch[1]
    maxima[:], totals[:] = -np.inf, 0
    for k in range(components):
        offset, sharpness, mean = np.log(weights[k] / np.sqrt(2 * np.pi * variances[k])), 0.5 / variances[k], means[k]
        for i in range(width):
            shares[k, i] = offset - sharpness * (values[i] - mean) ** 2
            maxima[i] = max(maxima[i], shares[k, i])
    for k in range(components):
        for i in range(width):
            shares[k, i] = _exp(shares[k, i] - maxima[i])
            totals[i] += shares[k, i]
    likelihood, product = 0.0, 1.0
    for i in range(width):
        likelihood += maxima[i]
        product *= totals[i]
        if product > 1e200:
            likelihood, product = likelihood + np.log(product), 1.0
        totals[i] = 1 / totals[i]
    for k in range(components):
        for i in range(width):
            shares[k, i] *= totals[i]
    return float((likelihood + np.log(product)) / width)


@serial
def _maximise(values: Array, shares: Array, floor: float, weights: Array, means: Array, variances: Array) -> None:
    for k in range(len(means)):
        mass, moment, squares = _EMPTY, 0.0, 0.0
        for i in range(len(values)):
            mass += shares[k, i]
            moment += shares[k, i] * values[i]
        mean = moment / mass
        for i in range(len(values)):
            squares += shares[k, i] * (values[i] - mean) ** 2
        weights[k], means[k], variances[k] = mass / len(values), mean, squares / mass + floor


@parallel
def fit_row_mixtures(
    rows: Array, components: int, floors: Array, iterations: int, tolerance: float
) -> tuple[Array, Array, Array, Array]:
    """Return the weights, means and variances (rows by components), and each value's likeliest component.

    EM starts from equal slices of the sorted values, adds the row's floor to every variance, and stops when the
    mean log-likelihood moves by less than `tolerance`.
    """
    count, width = rows.shape
    shape = count, components
    weights, means, variances = np.empty(shape), np.empty(shape), np.empty(shape)
    labels = np.empty((count, width), np.int32)
    for row in prange(count):
        values = rows[row].astype(np.float64)
        shares, scratch = np.zeros((components, width)), np.empty((2, width))
        for rank, i in enumerate(np.argsort(values)):
            shares[rank * components // width, i] = 1
        _maximise(values, shares, floors[row], weights[row], means[row], variances[row])
        previous = -np.inf
        for _ in range(iterations):
            likelihood = _expect(values, weights[row], means[row], variances[row], shares, scratch)
            _maximise(values, shares, floors[row], weights[row], means[row], variances[row])
            if abs(likelihood - previous) < tolerance:
                break
            previous = likelihood
        _expect(values, weights[row], means[row], variances[row], shares, scratch)
        for i in range(width):
            labels[row, i] = np.argmax(shares[:, i])
    return weights, means, variances, labels
