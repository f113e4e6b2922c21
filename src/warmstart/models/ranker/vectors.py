"""Small vector helpers for the query path."""

from collections.abc import Collection

import numpy as np

from warmstart.arrays import Array
from warmstart.kernels.scoring import inverse_norms

EPSILON = np.float32(1e-9)


def column_stack(count: int, columns: Collection[Array | float]) -> Array:
    """Stack columns of length `count` in single precision. A scalar fills its whole column."""
    matrix = np.empty((count, len(columns)), np.float32)
    for number, values in enumerate(columns):
        matrix[:, number] = values
    return matrix


def top_k(values: Array, count: int) -> Array:
    """Return the positions of the highest values, in no order."""
    return np.arange(len(values)) if len(values) <= count else np.argpartition(values, -count)[-count:]


def inverse_roots(counts: Array, smoothing: int = 1) -> Array:
    return np.asarray(1 / np.sqrt(counts + smoothing, dtype=np.float32))


def unit_rows(vectors: Array) -> Array:
    return np.asarray(vectors * inverse_norms(vectors)[:, None])


def mean_or_zero(values: Array) -> float:
    return float(values.sum()) / max(1, len(values))


def to_bfloat16(values: Array) -> Array:
    """NumPy lacks the type, so these are the upper halves of the rounded floats."""
    return np.asarray((values.astype(np.float32).view(np.uint32) + np.uint32(0x8000)) >> 16, np.uint16)


def from_bfloat16(values: Array) -> Array:
    return np.asarray(values.astype(np.uint32) << 16).view(np.float32)
