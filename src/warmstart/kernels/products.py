"""These products have a sparse operand or a sparse result.

Each covers a table's width with the longest strips that fit, and a helper returns the first column that it left.
"""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np

from warmstart.arrays import Array
from warmstart.kernels.compile import CHUNKS, index, parallel, prange, serial
from warmstart.kernels.strips import add_scaled, dot, load, prefetch, store

Matrix: TypeAlias = tuple[Array, Array, Array]
"""These are a CSR matrix's offsets, columns and values."""
_ENTRIES_AHEAD = index(16)


@serial
def _product_strips(
    result: Array, start: Array, rows: Iterable[int], matrix: Matrix, dense: Array, column: int, length: int
) -> int:
    indptr, indices, values = matrix
    last = index(len(indices) - 1)
    while column + length <= dense.shape[1]:
        for line, row in enumerate(rows):
            total = load(start, min(row, len(start) - 1), column, length)
            for entry in range(index(indptr[line]), index(indptr[line + 1])):
                prefetch(dense, indices[min(entry + _ENTRIES_AHEAD, last)], column, length)
                total = add_scaled(total, values[entry], load(dense, indices[entry], column, length))
            store(result, row, column, total)
        column += length
    return column


@serial
def _product(result: Array, start: Array, rows: Iterable[int], matrix: Matrix, dense: Array) -> None:
    column = _product_strips(result, start, rows, matrix, dense, 0, 64)
    column = _product_strips(result, start, rows, matrix, dense, column, 32)
    column = _product_strips(result, start, rows, matrix, dense, column, 16)
    _product_strips(result, start, rows, matrix, dense, column, 1)


@parallel
def sparse_times_dense(result: Array, start: Array, indptr: Array, indices: Array, values: Array, dense: Array) -> None:
    """Set `result = start + matrix @ dense`, where `start` may be one row. The thread count changes no bit."""
    bounds = _equal_chunks(indptr)
    for chunk in prange(CHUNKS):
        first, last = bounds[chunk], bounds[chunk + 1]
        _product(result, start, range(first, last), (indptr[first : last + 1], indices, values), dense)


@serial
def _equal_chunks(indptr: Array) -> Array:
    """Return the rows at which to cut a matrix, so that the chunks have equal numbers of entries."""
    bounds = np.zeros(CHUNKS + 1, np.int64)
    for chunk in range(1, CHUNKS + 1):
        row = bounds[chunk - 1]
        while row < len(indptr) - 1 and indptr[row] <= chunk * np.int64(indptr[-1]) // CHUNKS:
            row += 1
        bounds[chunk] = row
    return bounds


@serial
def _add_dot_strips(
    result: Array, left: Array, right: Array, pairs: tuple[Array, Array], column: int, length: int
) -> int:
    rows, columns = pairs
    while column + length <= left.shape[1]:
        for case in range(len(rows)):
            one = load(left, rows[case], column, length)
            for slot in range(columns.shape[1]):
                prefetch(right, columns[min(case + 1, len(rows) - 1), slot], column, length)
                result[case, slot] += dot(one, load(right, columns[case, slot], column, length))
        column += length
    return column


@serial
def _add_dots(result: Array, left: Array, right: Array, pairs: tuple[Array, Array]) -> None:
    column = _add_dot_strips(result, left, right, pairs, 0, 64)
    column = _add_dot_strips(result, left, right, pairs, column, 32)
    column = _add_dot_strips(result, left, right, pairs, column, 16)
    _add_dot_strips(result, left, right, pairs, column, 1)


@parallel
def _add_pair_dots(result: Array, left: Array, right: Array, rows: Array, columns: Array) -> None:
    for chunk in prange(CHUNKS):
        first, last = chunk * len(rows) // CHUNKS, (chunk + 1) * len(rows) // CHUNKS
        _add_dots(result[first:last], left, right, (rows[first:last], columns[first:last]))


def pair_dots(left: Array, right: Array, rows: Array, columns: Array) -> Array:
    """Compute `result[b, j] = left[rows[b]] . right[columns[b, j]]`, without gathering the vectors."""
    result = np.zeros(columns.shape, left.dtype)
    _add_pair_dots(result, left, right, rows, columns)
    return result


@serial
def _scatter_strips(result: Array, left: Array, pairs: tuple[Array, Array, Array], column: int, length: int) -> int:
    rows, columns, weights = pairs
    while column + length <= left.shape[1]:
        for case in range(len(rows)):
            source = load(left, rows[case], column, length)
            for slot in range(columns.shape[1]):
                prefetch(result, columns[min(case + 1, len(rows) - 1), slot], column, length)
                row = columns[case, slot]
                store(result, row, column, add_scaled(load(result, row, column, length), weights[case, slot], source))
        column += length
    return column


@serial
def _add_left_gradient(gradient: Array, right: Array, rows: Array, columns: Array, upstream: Array) -> None:
    indptr = np.empty(len(rows) + 1, np.int64)
    for case in range(len(indptr)):
        indptr[case] = case * columns.shape[1]
    _product(gradient, gradient, rows, (indptr, columns.reshape(-1), upstream.reshape(-1)), right)


@serial
def _add_right_gradient(gradient: Array, left: Array, rows: Array, columns: Array, upstream: Array) -> None:
    pairs = rows, columns, upstream
    column = _scatter_strips(gradient, left, pairs, 0, 64)
    column = _scatter_strips(gradient, left, pairs, column, 32)
    column = _scatter_strips(gradient, left, pairs, column, 16)
    _scatter_strips(gradient, left, pairs, column, 1)


@parallel
def add_pair_gradients(
    of_left: Array, of_right: Array, left: Array, right: Array, rows: Array, columns: Array, upstream: Array
) -> None:
    """Add the gradients of `pair_dots`. Each table has one thread, as rows repeat and sums must keep their order."""
    for side in prange(2):
        if side == 0:
            _add_left_gradient(of_left, right, rows, columns, upstream)
        else:
            _add_right_gradient(of_right, left, rows, columns, upstream)
