"""Array types, and the few sparse-matrix helpers that every layer uses."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]
Arrays: TypeAlias = dict[str, Array]
Sparse: TypeAlias = sp.csr_array

NO_INDICES: Array = np.empty(0, np.int32)


def from_pairs(rows: ArrayLike, columns: ArrayLike, shape: tuple[int, int]) -> Sparse:
    """A binary matrix with sorted rows, in which a repeated pair counts once."""
    coordinates = np.asarray(rows, np.int32), np.asarray(columns, np.int32)
    matrix = sp.csr_array((np.ones(len(coordinates[0]), np.float32), coordinates), shape=shape)
    matrix.data[:] = 1
    return matrix


def from_rows(rows: Sequence[Sequence[int]], width: int) -> Sparse:
    owners = np.repeat(np.arange(len(rows)), [len(row) for row in rows])
    return from_pairs(owners, [column for row in rows for column in row], (len(rows), width))


def from_sorted_rows(rows: Sequence[Array], width: int) -> Sparse:
    """`from_rows` for rows that are already sorted and distinct, at a fraction of its cost."""
    indptr = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    indices = np.concatenate([np.empty(0, np.int32), *rows], dtype=np.int32)
    return sp.csr_array((np.ones(len(indices), np.float32), indices, indptr), shape=(len(rows), width))


def binary(matrix: Sparse) -> Sparse:
    """Ones where `matrix` is positive, with sorted rows."""
    result = sp.csr_array(matrix > 0, dtype=np.float32)
    result.sort_indices()
    return result


def row_sizes(matrix: Sparse) -> Array:
    sizes: Array = np.diff(matrix.indptr)
    return sizes


def row_numbers(matrix: Sparse) -> Array:
    """The row of each stored entry."""
    numbers: Array = np.repeat(np.arange(matrix.shape[0], dtype=np.int32), row_sizes(matrix))
    return numbers


def row(matrix: Sparse, number: int) -> Array:
    """The columns stored in one row."""
    columns: Array = matrix.indices[matrix.indptr.item(number) : matrix.indptr.item(number + 1)]
    return columns


def keep_entries(matrix: Sparse, keep: Array) -> Sparse:
    """The result is binary, with sorted rows."""
    indices, indptr = matrix.indices[keep], np.append(np.int32(0), keep.cumsum(dtype=np.int32))[matrix.indptr]
    result = sp.csr_array(
        (np.ones(len(indices), np.float32), indices.astype(np.int32, copy=False), indptr), matrix.shape
    )
    result.sort_indices()
    return result


def without_rows(matrix: Sparse, rows: Array) -> Sparse:
    """A binary matrix in which these rows are empty."""
    return keep_entries(matrix, ~np.isin(row_numbers(matrix), rows))


def scale_rows(matrix: Sparse, factors: Array) -> Sparse:
    data = (matrix.data * np.repeat(factors, row_sizes(matrix))).astype(np.float32)
    return sp.csr_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def inverse(values: Array, power: float = 1.0) -> Array:
    """`values ** -power`, with zero where a value is zero."""
    values = np.asarray(values, np.float32)
    result: Array = np.power(values, -power, out=np.zeros_like(values), where=values > 0)
    return result


def row_means(matrix: Sparse, vectors: Array) -> Array:
    """The mean of the vectors that each row selects; zero for an empty row."""
    means: Array = scale_rows(matrix, inverse(row_sizes(matrix))) @ vectors
    return means


def normalise_rows(matrix: Sparse) -> Sparse:
    """Rows that sum to one; an empty row stays empty."""
    return scale_rows(matrix, inverse(matrix.sum(axis=1)))


def normalise_symmetrically(matrix: Sparse) -> Sparse:
    """Each entry over the square roots of its row's sum and its column's sum."""
    scaled = scale_rows(matrix, inverse(matrix.sum(axis=1), 0.5))
    scaled.data *= inverse(matrix.sum(axis=0), 0.5)[scaled.indices]
    return scaled


def from_slots(columns: Array, values: Array, width: int) -> Sparse:
    """A matrix from a fixed number of slots per row, of which those with the value zero are empty."""
    rows, slots = np.nonzero(values)
    return sp.csr_array(
        (values[rows, slots], (rows.astype(np.int32), columns[rows, slots])), shape=(len(values), width)
    )


def matrix_to_arrays(matrix: Sparse) -> Arrays:
    """A binary matrix needs no values."""
    return {"indptr": matrix.indptr, "indices": matrix.indices}


def matrix_from_arrays(arrays: Mapping[str, Array], width: int) -> Sparse:
    indices, indptr = arrays["indices"], arrays["indptr"]
    return sp.csr_array((np.ones(len(indices), np.float32), indices, indptr), shape=(len(indptr) - 1, width))


def marked(indices: Array, flags: Mapping[int, bool]) -> Array:
    """A sorted set of indices, with some put in and others taken out. Without flags, it is the same array."""
    if not flags:
        return indices
    named = np.fromiter(flags, np.int32)
    return union(without(indices, named), named[np.fromiter(flags.values(), bool)])


def zeroed(array: Array, rows: Array) -> Array:
    """A copy in which these rows are zero."""
    copy = array.copy()
    copy[rows] = 0
    return copy


def nest(prefix: str, arrays: Mapping[str, Array]) -> Arrays:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def unnest(prefix: str, arrays: Mapping[str, Array]) -> Arrays:
    start = f"{prefix}."
    return {name.removeprefix(start): array for name, array in arrays.items() if name.startswith(start)}


def grown(array: Array, rows: int) -> Array:
    """It has rows of zeros added, up to this many. Many such take no memory until they are written to."""
    if rows <= len(array):
        return array
    result = np.zeros((rows, *array.shape[1:]), array.dtype)
    result[: len(array)] = array
    return result


def ranges(starts: Array, sizes: Array) -> Array:
    """The numbers from each start on, as many as its size, one range after another."""
    numbers: Array = np.arange(sizes.sum()) + np.repeat(starts - sizes.cumsum() + sizes, sizes)
    return numbers


def union(*groups: Array) -> Array:
    """Return the sorted union of indices. For a query's few, this and the next two are far quicker than NumPy's."""
    joined = np.concatenate(groups, dtype=np.int32, casting="unsafe")
    joined.sort()
    is_first = np.empty(len(joined), bool)
    is_first[:1] = True
    np.not_equal(joined[1:], joined[:-1], out=is_first[1:])
    return joined[is_first]


def is_in(values: Array, others: Array) -> Array:
    if not len(others) or not len(values):
        return np.zeros(len(values), bool)
    (others := others.copy()).sort()
    found: Array = others.take(others.searchsorted(values), mode="clip") == values
    return found


def without(values: Array, others: Array) -> Array:
    """The order stays."""
    return values[~is_in(values, others)] if len(others) else values
