"""These kernels score a few hundred candidates. Unlike BLAS, they give a row the same bits in any batch."""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from warmstart.arrays import Array
from warmstart.kernels.compile import serial
from warmstart.kernels.strips import LANES, add_scaled, filled, larger, load, store

_lowest_bit: Any = trailing_zeros
ALL_LEAVES = np.uint32(0xFFFFFFFF)
FEWEST_COLUMNS = 2 * LANES
"""`dense_layer` needs so many."""
_ONE_BITS, _LOG_2 = 0x3F800000, np.float32(np.log(2))


@serial
def project(vectors: Array, rows: Array, directions: Array) -> Array:
    """Compute `directions @ vectors[rows].T`, over as many leading axes as the directions have."""
    products = np.empty((len(directions), len(rows)), np.float32)
    for place in range(len(rows)):
        vector = vectors[rows[place]]
        for number in range(len(directions)):
            total = np.float32(0)
            for axis in range(directions.shape[1]):
                total += vector[axis] * directions[number, axis]
            products[number, place] = total
    return products


@serial
def dense_layer(inputs: Array, weights: Array, biases: Array, floor: float) -> Array:
    """Compute `maximum(weights.T @ inputs + biases[:, None], floor)`, four units and two strips at a time.

    The last block in each direction overlaps the one before it.
    """
    count, last, least = inputs.shape[1], len(biases) - 1, filled(floor)
    outputs = np.empty((len(biases), count), np.float32)
    for start in range(0, count, FEWEST_COLUMNS):
        left = min(start, count - FEWEST_COLUMNS)
        right = left + LANES
        for a in range(0, len(biases), 4):
            b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
            a1 = a2 = filled(biases[a])
            b1 = b2 = filled(biases[b])
            c1 = c2 = filled(biases[c])
            d1 = d2 = filled(biases[d])
            for k in range(len(inputs)):
                x1, x2 = load(inputs, k, left, LANES), load(inputs, k, right, LANES)
                wa, wb, wc, wd = weights[k, a], weights[k, b], weights[k, c], weights[k, d]
                a1, a2 = add_scaled(a1, wa, x1), add_scaled(a2, wa, x2)
                b1, b2 = add_scaled(b1, wb, x1), add_scaled(b2, wb, x2)
                c1, c2 = add_scaled(c1, wc, x1), add_scaled(c2, wc, x2)
                d1, d2 = add_scaled(d1, wd, x1), add_scaled(d2, wd, x2)
            for unit, one, other in ((a, a1, a2), (b, b1, b2), (c, c1, c2), (d, d1, d2)):
                store(outputs, unit, left, larger(one, least))
                store(outputs, unit, right, larger(other, least))
    return outputs


@serial
def rectify(values: Array, biases: Array) -> None:
    """Set `values = maximum(values + biases, 0)`."""
    for row in range(len(values)):
        for unit in range(len(biases)):
            values[row, unit] = max(values[row, unit] + biases[unit], np.float32(0))


@serial
def pass_active(errors: Array, activations: Array) -> Array:
    """Set the errors of the inactive units to zero, and return each unit's sum."""
    sums = np.empty(errors.shape[1], errors.dtype)
    for unit in range(len(sums)):
        sums[unit] = 0
    for row in range(len(errors)):
        for unit in range(len(sums)):
            passed = errors[row, unit] * np.float32(activations[row, unit] > 0)
            errors[row, unit] = passed
            sums[unit] += passed
    return sums


@serial
def squashed(values: Array, scales: Array, means: Array, inverse_stds: Array, limit: float) -> Array:
    """Compute `((arcsinh(values / scales) - means) * inverse_stds).clip(-limit, limit)`, with one column of each.

    The logarithm is the float's exponent plus a cubic of its mantissa, which vectorises and is within 0.001.
    """
    result, one, bound = np.empty(values.shape, np.float32), np.float32(1), np.float32(limit)
    for row in range(len(values)):
        scale, mean, inverse_std = one / scales[row, 0], means[row, 0], inverse_stds[row, 0]
        for column in range(values.shape[1]):
            x = values[row, column] * scale
            bits = np.float32(abs(x) + np.sqrt(x * x + one)).view(np.int32)
            rest = np.float32(np.int32(bits & 0x7FFFFF)) * np.float32(2.0**-23)
            curve = rest * (one - rest) * (np.float32(0.4229) - np.float32(0.1592) * rest)
            size = (np.float32(np.int32(bits - _ONE_BITS)) * np.float32(2.0**-23) + curve) * _LOG_2
            result[row, column] = min(max(((size if x > 0 else -size) - mean) * inverse_std, -bound), bound)
    return result


@serial
def tree_sums(inputs: Array, features: Array, thresholds: Array, bitmasks: Array, leaves: Array) -> Array:
    """Sum the trees for each column of `inputs`, without branching (QuickScorer; Lucchese et al., SIGIR 2015).

    A node whose test sends a candidate right rules out the leaves on its left. The exit is the leftmost leaf left.
    """
    count = inputs.shape[1]
    sums, alive = np.zeros(count, np.float32), np.empty(count, np.uint32)
    for tree in range(len(features)):
        alive[:] = ALL_LEAVES
        for node in range(features.shape[1]):
            values, threshold, kept = inputs[features[tree, node]], thresholds[tree, node], bitmasks[tree, node]
            for column in range(count):
                alive[column] &= kept if values[column] > threshold else ALL_LEAVES
        for column in range(count):
            sums[column] += leaves[tree, _lowest_bit(alive[column])]
    return sums


@serial
def inverse_norms(vectors: Array) -> Array:
    norms = np.empty(len(vectors), np.float32)
    for row in range(len(vectors)):
        total = np.float32(0)
        for axis in range(vectors.shape[1]):
            total += vectors[row, axis] ** 2
        norms[row] = 1 / (np.sqrt(total) + 1e-9)
    return norms
