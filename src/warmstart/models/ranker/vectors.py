"""Small vector helpers for the query path."""

from collections.abc import Collection
from typing import Literal

import numpy as np

from warmstart.arrays import Array
from warmstart.kernels.scoring import inverse_norms

EPSILON = np.float32(1e-9)


def column_stack(count: int, columns: Collection[Array | float], order: Literal["C", "F"] = "C") -> Array:
    """Stack columns of length `count` in single precision. A scalar fills its whole column."""
    matrix = np.empty((count, len(columns)), np.float32, order)
    for number, values in enumerate(columns):
        matrix[:, number] = values
    return matrix


def top_k(values: Array, count: int) -> Array:
    """Return the positions of the highest values, in no order."""
    return np.arange(len(values)) if len(values) <= count else np.argpartition(values, -count)[-count:]


def union(*groups: Array) -> Array:
    """Return the sorted union. Sorting is several times as fast as `np.unique` at these sizes."""
    joined = np.sort(np.concatenate(groups).astype(np.int32))
    first = np.ones(len(joined), bool)
    first[1:] = joined[1:] != joined[:-1]
    return joined[first]


def inverse_roots(counts: Array, smoothing: int = 1) -> Array:
    return np.asarray(1 / np.sqrt(counts + smoothing, dtype=np.float32))


def unit_rows(vectors: Array) -> Array:
    return np.asarray(vectors * inverse_norms(vectors)[:, None])


def max_normalised(values: Array) -> Array:
    return np.asarray(values / values.max(initial=EPSILON))


def mean_or_zero(values: Array) -> float:
    return float(values.sum()) / max(1, len(values))
