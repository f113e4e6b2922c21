"""These kernels score a few hundred candidates. Unlike BLAS, they give a row the same bits in any batch."""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from warmstart.arrays import Array
from warmstart.kernels.compile import serial

_lowest_bit: Any = trailing_zeros
ALL_LEAVES = np.uint32(0xFFFFFFFF)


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
def dense_layer(inputs: Array, weights: Array, biases: Array) -> Array:
    """Compute `inputs @ weights + biases`. Inputs are taken four at a time, which saves most of the stores."""
    outputs = np.empty((len(inputs), len(biases)), np.float32)
    width = inputs.shape[1]
    for row in range(len(inputs)):
        x, y = inputs[row], outputs[row]
        for unit in range(len(y)):
            y[unit] = biases[unit]
        for k in range(0, width - 3, 4):
            a, b, c, d = x[k], x[k + 1], x[k + 2], x[k + 3]
            wa, wb, wc, wd = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
            for unit in range(len(y)):
                y[unit] += a * wa[unit] + b * wb[unit] + c * wc[unit] + d * wd[unit]
        for k in range(width - width % 4, width):
            for unit in range(len(y)):
                y[unit] += x[k] * weights[k, unit]
    return outputs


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
