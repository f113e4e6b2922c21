"""These layers are fused into one pass each. Step by step, they spend their time writing large temporary arrays."""

import numpy as np

from warmstart.arrays import Array
from warmstart.kernels.compile import index, parallel, prange, serial


@parallel
def edge_scores(centres: Array, members: Array, output: Array, rows: Array, columns: Array) -> Array:
    """Compute `relu(centres[rows] + members[columns]) @ output`."""
    result = np.empty(len(rows), centres.dtype)
    for edge in prange(len(rows)):
        centre, member, total = index(rows[edge]), index(columns[edge]), np.float32(0)
        for k in range(len(output)):
            total += max(centres[centre, k] + members[member, k], np.float32(0)) * output[k]
        result[edge] = total
    return result


@serial
def edge_scores_gradients(
    centres: Array, members: Array, output: Array, rows: Array, columns: Array, upstream: Array
) -> tuple[Array, Array, Array]:
    of_centres, of_members = np.zeros_like(centres), np.zeros_like(members)
    for edge in range(len(rows)):
        centre, member, gradient = index(rows[edge]), index(columns[edge]), upstream[edge]
        for k in range(len(output)):
            passed = gradient * np.float32(centres[centre, k] + members[member, k] > 0)
            of_centres[centre, k] += passed
            of_members[member, k] += passed
    of_output = (of_centres * centres).sum(axis=0) + (of_members * members).sum(axis=0)
    return of_centres * output, of_members * output, of_output


@parallel
def unit_rows(rows: Array) -> tuple[Array, Array]:
    """Return the rows at unit length, and what each was multiplied by, which is zero for a row of zeros."""
    result, scales = np.empty_like(rows), np.empty(len(rows), rows.dtype)
    for row in prange(len(rows)):
        total = np.float32(0)
        for k in range(rows.shape[1]):
            total += rows[row, k] * rows[row, k]
        scale = scales[row] = np.float32(0 if total < 1e-24 else 1 / np.sqrt(total))
        for k in range(rows.shape[1]):
            result[row, k] = rows[row, k] * scale
    return result, scales


@parallel
def unit_rows_gradient(units: Array, scales: Array, upstream: Array) -> Array:
    result = np.empty_like(units)
    for row in prange(len(units)):
        along, scale = np.float32(0), scales[row]
        for k in range(units.shape[1]):
            along += units[row, k] * upstream[row, k]
        for k in range(units.shape[1]):
            result[row, k] = (upstream[row, k] - along * units[row, k]) * scale
    return result
