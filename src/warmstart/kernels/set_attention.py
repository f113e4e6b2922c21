"""Self-attention within very many sets of a few members each, on which torch's own spends its time setting up.

`projected` has a row for each slot of each set: its query, key and value, each with the heads side by side.
A set's members are in its first slots.
"""

import numpy as np

from warmstart.arrays import Array
from warmstart.kernels.compile import serial
from warmstart.kernels.strips import add_scaled, dot, load, store


@serial
def _dot(one: Array, other: Array, places: tuple[int, int, int, int], width: int, length: int) -> np.float32:
    total, (row, column, other_row, other_column) = np.float32(0), places
    for step in range(0, width, length):
        total += dot(load(one, row, column + step, length), load(other, other_row, other_column + step, length))
    return total


@serial
def _add(into: Array, source: Array, places: tuple[int, int, int, int], factor: float, width: int, length: int) -> None:
    row, column, source_row, source_column = places
    for step in range(0, width, length):
        added = load(source, source_row, source_column + step, length)
        store(into, row, column + step, add_scaled(load(into, row, column + step, length), factor, added))


@serial
def _attend(result: Array, weights: Array, projected: Array, sizes: Array, length: int) -> None:
    (_, heads, slots), dim = weights.shape, result.shape[1]
    width = dim // heads
    scale = np.float32(width**-0.5)
    for group in range(len(sizes)):
        first, size = group * slots, sizes[group]
        for row in range(first, first + size):
            for head in range(heads):
                column, peak, total = head * width, np.float32(-np.inf), np.float32(0)
                for slot in range(size):
                    logit = scale * _dot(projected, projected, (row, column, first + slot, dim + column), width, length)
                    weights[row, head, slot], peak = logit, max(peak, logit)
                for slot in range(size):
                    weights[row, head, slot] = np.exp(weights[row, head, slot] - peak)
                    total += weights[row, head, slot]
                for slot in range(size):
                    weights[row, head, slot] = weight = weights[row, head, slot] / total
                    _add(result, projected, (row, column, first + slot, 2 * dim + column), weight, width, length)


@serial
def attend(projected: Array, sizes: Array, heads: int) -> tuple[Array, Array]:
    """Return the attended values, which are zero in empty slots, and the weights by row, head and slot."""
    result = np.zeros((len(projected), projected.shape[1] // 3), np.float32)
    weights = np.empty((len(projected), heads, len(projected) // len(sizes)), np.float32)
    if result.shape[1] // heads % 4:
        _attend(result, weights, projected, sizes, 1)
    else:
        _attend(result, weights, projected, sizes, 4)
    return result, weights


@serial
def _differentiate(result: Array, upstream: Array, weights: Array, projected: Array, sizes: Array, length: int) -> None:
    (_, heads, slots), dim = weights.shape, upstream.shape[1]
    width, of_weights = dim // heads, np.empty(slots, np.float32)
    scale = np.float32(width**-0.5)
    for group in range(len(sizes)):
        first, size = group * slots, sizes[group]
        for row in range(first, first + size):
            for head in range(heads):
                column, mean = head * width, np.float32(0)
                for slot in range(size):
                    of_weights[slot] = _dot(
                        upstream, projected, (row, column, first + slot, 2 * dim + column), width, length
                    )
                    mean += of_weights[slot] * weights[row, head, slot]
                for slot in range(size):
                    other, weight = first + slot, weights[row, head, slot]
                    of_logit = scale * weight * (of_weights[slot] - mean)
                    _add(result, projected, (row, column, other, dim + column), of_logit, width, length)
                    _add(result, projected, (other, dim + column, row, column), of_logit, width, length)
                    _add(result, upstream, (other, 2 * dim + column, row, column), weight, width, length)


@serial
def attend_gradient(upstream: Array, weights: Array, projected: Array, sizes: Array) -> Array:
    result = np.zeros_like(projected)
    if upstream.shape[1] // weights.shape[1] % 4:
        _differentiate(result, upstream, weights, projected, sizes, 1)
    else:
        _differentiate(result, upstream, weights, projected, sizes, 4)
    return result
