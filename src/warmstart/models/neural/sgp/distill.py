"""Distillation (Eqs. 5 to 9): pre-trained vectors are redrawn from Gaussian mixtures fitted to them."""

import numpy as np
from scipy.special import softmax

from warmstart.arrays import Array
from warmstart.kernels.mixture import fit_row_mixtures

ITERATIONS = 100
TOLERANCE = 1e-3
# A component can collapse onto a single value. The floor follows the data's own variance, whatever its scale.
RELATIVE_FLOOR, ABSOLUTE_FLOOR = 1e-3, 1e-12


def reconstruct(vectors: Array, method: str, components: int, rng: np.random.Generator) -> Array:
    """Redraw every row of `vectors` by one of the four readings of the paper."""
    if method == "reload":
        return vectors
    if method == "population":
        _, means, variances, labels = fit_population_mixture(vectors, _initial_labels(vectors, components, rng))
        centres, variance = means[labels], variances[labels]
    else:
        width = vectors.shape[1]
        components = min(components, width)
        floors = RELATIVE_FLOOR * vectors.var(axis=1, dtype=np.float64) + ABSOLUTE_FLOOR
        _, means, variances, labels = fit_row_mixtures(vectors, components, floors, ITERATIONS, TOLERANCE)
        if method == "literal":
            # The paper gives the components no order. Ours start sorted, which would make every vector a ramp.
            order = rng.permuted(np.tile(np.arange(components), (len(vectors), 1)), axis=1)
            labels = order[:, np.arange(width) * components // width]
        centres, variance = np.take_along_axis(means, labels, 1), np.take_along_axis(variances, labels, 1)
    redrawn: Array = rng.normal(centres, np.sqrt(variance)).astype(np.float32)
    return redrawn


def fit_population_mixture(
    vectors: Array, labels: Array, iterations: int = ITERATIONS, tolerance: float = TOLERANCE
) -> tuple[Array, Array, Array, Array]:
    """Fit one mixture with diagonal covariances to all rows by EM, starting from `labels`.

    Return the weights, means, variances and each row's likeliest component.
    """
    values = vectors.astype(np.float64)
    squares = values**2
    floor = RELATIVE_FLOOR * values.var() + ABSOLUTE_FLOOR
    posteriors = np.eye(labels.max() + 1)[labels]
    previous = -np.inf
    for _ in range(iterations + 1):
        mass = posteriors.sum(axis=0)[:, None] + 1e-14
        weights, means = mass[:, 0] / len(values), posteriors.T @ values / mass
        variances = np.maximum(posteriors.T @ squares / mass - means**2, 0) + floor
        distances = squares @ (1 / variances).T - 2 * values @ (means / variances).T
        constants = (means**2 / variances + np.log(2 * np.pi * variances)).sum(axis=1)
        joint = np.log(weights) - 0.5 * (distances + constants)
        posteriors = softmax(joint, axis=1)
        likelihood = np.logaddexp.reduce(joint, axis=1).mean()
        if abs(likelihood - previous) < tolerance:
            break
        previous = likelihood
    return weights, means, variances, posteriors.argmax(axis=1)


def _initial_labels(vectors: Array, components: int, rng: np.random.Generator) -> Array:
    """Assign each row to the nearest of a few rows picked at random."""
    centres = vectors[rng.choice(len(vectors), min(components, len(vectors)), replace=False)]
    labels: Array = ((centres**2).sum(axis=1) - 2 * vectors @ centres.T).argmin(axis=1)
    return labels
