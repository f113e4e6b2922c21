"""Sparse rows in an order of our choosing, so that a step through a hub can stop early."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from warmstart.arrays import Array, Sparse, row_numbers
from warmstart.kernels.walks import gather, spread
from warmstart.models.ranker.stored import Stored

TINY = np.float32(1e-9)


class Tally(NamedTuple):
    """What one step left on the columns that it reached, in several channels."""

    reached: Array
    slots: Array
    sums: Array

    @classmethod
    def of(cls, columns: Array, sums: Array, width: int) -> "Tally":
        slots = np.zeros(width, np.int32)
        slots[columns] = np.arange(1, len(columns) + 1)
        return cls(columns, slots, np.pad(np.ascontiguousarray(sums, np.float32), ((1, 0), (0, 0))))

    def at(self, columns: Array) -> Array:
        """Channels by columns."""
        sums: Array = self.sums[self.slots[columns]].T
        return sums

    def channel(self, number: int) -> Array:
        """In the order of `reached`."""
        return self.sums[1:, number]

    def plus(self, other: "Tally") -> "Tally":
        reached = distinct(self.reached, other.reached)
        return Tally.of(reached, (self.at(reached) + other.at(reached)).T, len(self.slots))

    def forget(self, columns: Array) -> None:
        self.sums[self.slots[columns]] = 0


@dataclass(frozen=True, eq=False)
class Rows(Stored):
    indptr: Array
    indices: Array
    values: Array
    """Empty where the entries have none."""
    width: int

    @classmethod
    def of(cls, matrix: Sparse, priority: Array | None = None, values: Array | None = None) -> Self:
        """`priority` is by column, and the lowest comes first."""
        order = slice(None) if priority is None else np.lexsort((priority[matrix.indices], row_numbers(matrix)))
        kept = np.empty(0, np.float32) if values is None else values[order].astype(np.float32)
        return cls(matrix.indptr.astype(np.int32), matrix.indices[order].astype(np.int32), kept, matrix.shape[1])

    def sizes(self) -> Array:
        return np.diff(self.indptr).astype(np.float32)

    def spread(self, rows: Array, weights: Array, cap: int, valued: int = 0) -> Tally:
        """`weights` is rows by channels, as `channels` makes it."""
        return Tally(*spread(self.indptr, self.indices, self.values, self.width, rows, weights, cap, valued))

    def gather(self, rows: Array, tally: Tally, cap: int) -> Array:
        return gather(self.indptr, self.indices, rows, tally.slots, tally.sums, cap)


def channels(count: int, *weights: Array | float) -> Array:
    table = np.empty((count, len(weights)), np.float32)
    for number, values in enumerate(weights):
        table[:, number] = values
    return table


def top(values: Array, count: int) -> Array:
    """The places of the highest values, in no order."""
    return np.arange(len(values)) if len(values) <= count else np.argpartition(values, -count)[-count:]


def distinct(*groups: Array) -> Array:
    """Their union, in order. Sorting is several times as fast as `np.unique` at these sizes."""
    joined = np.sort(np.concatenate(groups).astype(np.int32))
    first = np.ones(len(joined), bool)
    first[1:] = joined[1:] != joined[:-1]
    return joined[first]


def unit(vector: Array) -> Array:
    scaled: Array = vector / (np.sqrt(vector @ vector) + TINY)
    return scaled


def relative(values: Array) -> Array:
    """As shares of the highest."""
    shares: Array = values / values.max(initial=TINY)
    return shares


def mean(values: Array) -> float:
    return float(values.sum()) / max(1, len(values))
