"""Sparse products whose cost is bounded by a cap on each row's entries, and small vector helpers for the query path."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np

from warmstart.arrays import Array, Sparse, row_numbers
from warmstart.kernels.walks import gather_means, scatter_add
from warmstart.models.ranker.stored import Stored

EPSILON = np.float32(1e-9)


class SparseAccumulator(NamedTuple):
    """Several sparse vectors, called channels, which share their non-zero `columns`."""

    columns: Array
    slots: Array
    """This maps every column to its row of `sums`. Row 0 is zero, and stands for all the absent columns."""
    sums: Array

    @classmethod
    def of(cls, columns: Array, sums: Array, width: int) -> Self:
        slots = np.zeros(width, np.int32)
        slots[columns] = np.arange(1, len(columns) + 1)
        return cls(columns, slots, np.pad(np.ascontiguousarray(sums, np.float32), ((1, 0), (0, 0))))

    def at(self, columns: Array) -> Array:
        """Return the values as channels by columns."""
        sums: Array = self.sums[self.slots[columns]].T
        return sums

    def channel(self, number: int) -> Array:
        """Return one channel's values in the order of `columns`."""
        return self.sums[1:, number]

    def plus(self, other: Self) -> Self:
        columns = union(self.columns, other.columns)
        return self.of(columns, (self.at(columns) + other.at(columns)).T, len(self.slots))

    def clear(self, columns: Array) -> None:
        self.sums[self.slots[columns]] = 0


@dataclass(frozen=True, eq=False)
class OrderedCSR(Stored):
    """A CSR matrix whose rows are sorted by priority, so that a product can stop early in the row of a hub."""

    indptr: Array
    indices: Array
    values: Array
    """This is empty for a binary matrix."""
    width: int

    @classmethod
    def of(cls, matrix: Sparse, priority: Array | None = None, values: Array | None = None) -> Self:
        """`priority` has a number for each column, and the lowest comes first."""
        order = slice(None) if priority is None else np.lexsort((priority[matrix.indices], row_numbers(matrix)))
        kept = np.empty(0, np.float32) if values is None else values[order].astype(np.float32)
        return cls(matrix.indptr.astype(np.int32), matrix.indices[order].astype(np.int32), kept, matrix.shape[1])

    def sizes(self) -> Array:
        return np.diff(self.indptr).astype(np.float32)

    def scatter_add(self, rows: Array, weights: Array, cap: int, valued: int = 0) -> SparseAccumulator:
        """Compute `weights.T @ self[rows]`. Only the last `valued` channels are multiplied by the entries' values."""
        matrix = self.indptr, self.indices, self.values, self.width
        return SparseAccumulator(*scatter_add(*matrix, rows, weights, cap, valued))

    def gather_means(self, rows: Array, vectors: SparseAccumulator, cap: int) -> Array:
        """Return the mean of each channel over each row's first `cap` columns, as channels by rows."""
        return gather_means(self.indptr, self.indices, rows, vectors.slots, vectors.sums, cap)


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


def l2_normalised(vector: Array) -> Array:
    return np.asarray(vector / (np.sqrt(vector @ vector) + EPSILON))


def max_normalised(values: Array) -> Array:
    return np.asarray(values / values.max(initial=EPSILON))


def mean_or_zero(values: Array) -> float:
    return float(values.sum()) / max(1, len(values))
