"""Adjacency lists that grow and shrink in place, and the sparse products over them."""

from functools import cache
from typing import NamedTuple, Self

import numpy as np

from warmstart.arrays import Array, Sparse, grown, ranges, row_numbers
from warmstart.kernels import adjacency, walks

SMALLEST_ROOM = 4


class Decay(NamedTuple):
    """An entry whose key is under just b of the falling `bounds` is multiplied by `table[b]`, channel by channel."""

    bounds: Array
    table: Array

    @classmethod
    @cache
    def none(cls, channels: int) -> Self:
        return cls(np.empty(0, np.int64), np.ones((1, channels), np.float32))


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

    def clear(self, columns: Array | int) -> None:
        self.sums[self.slots[columns]] = 0


class Entries(NamedTuple):
    rows: Array
    columns: Array
    keys: Array
    values: Array
    """It has a row of numbers for each entry."""

    def take(self, which: Array) -> "Entries":
        return Entries(*(column[which] for column in self))

    def transposed(self) -> "Entries":
        """The values are left behind."""
        return Entries(self.columns, self.rows, self.keys, np.empty((len(self.rows), 0), np.float32))


class Adjacency:
    """Each row's entries are sorted by key. A product takes the last ones, so it can stop early in a hub's row."""

    def __init__(self, entries: Entries, shape: tuple[int, int]) -> None:
        order = np.lexsort((entries.keys, entries.rows))
        self.columns, self.keys, self.values = (column[order] for column in entries[1:])
        self.sizes, self.width = np.bincount(entries.rows, minlength=shape[0]).astype(np.int32), shape[1]
        self.starts, self._room, self._used = self.sizes.cumsum() - self.sizes, self.sizes.copy(), len(order)

    @classmethod
    def of(cls, matrix: Sparse, keys: Array | None = None) -> Self:
        """`keys` has one for each column, and by default they are the columns themselves."""
        columns, values = matrix.indices.astype(np.int32), np.empty((matrix.nnz, 0), np.float32)
        own = (columns if keys is None else keys[columns]).astype(np.int64)
        return cls(Entries(row_numbers(matrix), columns, own, values), matrix.shape)

    @property
    def arrays(self) -> tuple[Array, Array, Array, Array, Array]:
        return self.starts, self.sizes, self.columns, self.keys, self.values

    def span(self, row: int) -> slice:
        return slice(start := int(self.starts[row]), start + int(self.sizes[row])) if row >= 0 else slice(0)

    def row(self, row: int) -> Array:
        return self.columns[self.span(row)]

    def entries(self, rows: Array, columns: Array) -> Entries:
        """Return those of these pairs that it has."""
        places = adjacency.find_entries(self.starts, self.sizes, self.columns, rows, columns)
        held = places[places >= 0]
        return Entries(rows[places >= 0], self.columns[held], self.keys[held], self.values[held])

    def resize(self, shape: tuple[int, int]) -> None:
        self.starts, self.sizes, self._room = (grown(each, shape[0]) for each in (self.starts, self.sizes, self._room))
        self.width = shape[1]

    def remove(self, rows: Array, columns: Array) -> None:
        if len(rows):
            adjacency.remove_entries(*self.arrays, rows, columns)

    def insert(self, entries: Entries) -> None:
        """It is quickest if they are in order of key."""
        if not len(entries.rows):
            return
        rows, counts = np.unique(entries.rows, return_counts=True)
        if (is_full := (needed := self.sizes[rows] + counts) > self._room[rows]).any():
            self._move(rows[is_full], np.maximum(SMALLEST_ROOM, needed[is_full] * 3 // 2))
        adjacency.insert_entries(*self.arrays, entries.rows, tuple(entries[1:]))

    def _move(self, rows: Array, room: Array) -> None:
        starts, self._used = self._used + room.cumsum() - room, self._used + int(room.sum())
        if self._used > len(self.columns):
            self.columns, self.keys, self.values = (grown(each, self._used * 5 // 4) for each in self.arrays[2:])
        old, new = ranges(self.starts[rows], self.sizes[rows]), ranges(starts, self.sizes[rows])
        for column in self.arrays[2:]:
            column[new], column[old] = column[old], 0
        self.starts[rows], self._room[rows] = starts, room

    def scatter_add(
        self, rows: Array, weights: Array, cap: int, valued: int = 0, decay: Decay | None = None
    ) -> SparseAccumulator:
        """Compute `weights.T @ self[rows]`. Only the last `valued` channels are multiplied by the entries' values."""
        factors = tuple(decay or Decay.none(weights.shape[1]))
        return SparseAccumulator(*walks.scatter_add(self.arrays, self.width, rows, weights, cap, valued, factors))

    def gather_means(self, rows: Array, vectors: SparseAccumulator, cap: int) -> Array:
        """Return the mean of each channel over each row's last `cap` columns, as channels by rows."""
        return walks.gather_means(self.arrays, rows, vectors.slots, vectors.sums, cap)

    def vector_sums(self, rows: Array, vectors: Array, weights: Array) -> Array:
        """Compute `self[rows] @ (weights[:, None] * vectors)`."""
        return walks.vector_sums(self.arrays, rows, vectors, weights)


class Bipartite:
    """The same pairs, by user and by item. Only a user's entries have values."""

    def __init__(self, entries: Entries, shape: tuple[int, int]) -> None:
        self.by_user, self.by_item = Adjacency(entries, shape), Adjacency(entries.transposed(), shape[::-1])

    def resize(self, shape: tuple[int, int]) -> None:
        self.by_user.resize(shape)
        self.by_item.resize(shape[::-1])

    def replace(self, old: Entries, new: Entries) -> None:
        self.by_user.remove(old.rows, old.columns)
        self.by_item.remove(old.columns, old.rows)
        new = new.take(np.argsort(new.keys))
        self.by_user.insert(new)
        self.by_item.insert(new.transposed())
