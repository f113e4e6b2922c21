"""Products with a sparse operand or a sparse result."""

import numpy as np

from warmstart.arrays import Array
from warmstart.kernels.compile import parallel, prange, serial


@parallel
def sparse_times_dense(indptr: Array, indices: Array, values: Array, dense: Array) -> Array:
    """A CSR matrix times a dense one. One thread sums each row, so the thread count changes no bit."""
    rows, width = len(indptr) - 1, dense.shape[1]
    result = np.zeros((rows, width), dense.dtype)
    for row in prange(rows):
        total = result[row]
        end = indptr[row + 1]
        rest = end - (end - indptr[row]) % 4
        # Four entries a pass: reading and writing the total, not the arithmetic, is what takes the time.
        for entry in range(indptr[row], rest, 4):
            a, b, c, d = values[entry], values[entry + 1], values[entry + 2], values[entry + 3]
            p, q = dense[indices[entry]], dense[indices[entry + 1]]
            r, s = dense[indices[entry + 2]], dense[indices[entry + 3]]
            for column in range(width):
                total[column] += a * p[column] + b * q[column] + c * r[column] + d * s[column]
        for entry in range(rest, end):
            value, source = values[entry], dense[indices[entry]]
            for column in range(width):
                total[column] += value * source[column]
    return result


@parallel
def pair_dots(left: Array, right: Array, rows: Array, columns: Array) -> Array:
    """`result[b, j] = left[rows[b]] . right[columns[b, j]]`, without gathering the vectors."""
    result = np.empty(columns.shape, left.dtype)
    for case in prange(len(rows)):
        one = left[rows[case]]
        for slot in range(columns.shape[1]):
            other = right[columns[case, slot]]
            total = np.float32(0)
            for k in range(len(one)):
                total += one[k] * other[k]
            result[case, slot] = total
    return result


@serial
def _add_left_gradient(gradient: Array, right: Array, rows: Array, columns: Array, upstream: Array) -> None:
    for case in range(len(rows)):
        total = gradient[rows[case]]
        for slot in range(columns.shape[1]):
            weight, source = upstream[case, slot], right[columns[case, slot]]
            for k in range(len(total)):
                total[k] += weight * source[k]


@serial
def _add_right_gradient(gradient: Array, left: Array, rows: Array, columns: Array, upstream: Array) -> None:
    for case in range(len(rows)):
        source = left[rows[case]]
        for slot in range(columns.shape[1]):
            weight, total = upstream[case, slot], gradient[columns[case, slot]]
            for k in range(len(source)):
                total[k] += weight * source[k]


@parallel
def pair_dots_gradients(left: Array, right: Array, rows: Array, columns: Array, upstream: Array) -> tuple[Array, Array]:
    """The gradients of `pair_dots`. One thread per table, because rows repeat and the order of sums must not vary."""
    left_gradient, right_gradient = np.zeros_like(left), np.zeros_like(right)
    for side in prange(2):
        if side == 0:
            _add_left_gradient(left_gradient, right, rows, columns, upstream)
        else:
            _add_right_gradient(right_gradient, left, rows, columns, upstream)
    return left_gradient, right_gradient
