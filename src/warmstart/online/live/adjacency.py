"""Adjacency lists that grow and shrink in place, and the sparse products over them."""

from typing import NamedTuple, Self

import numpy as np

from warmstart.arrays import Array, Sparse, grown, ranges, row_numbers
from warmstart.compute.threads import in_blocks
from warmstart.kernels import adjacency, walks
from warmstart.kernels.strips import LANES

SMALLEST_ROOM, BLOCK = 4, 2**18


class Decay(NamedTuple):
    """An entry whose key is under just b of the falling `bounds` is multiplied by `table[b]`, channel by channel."""

    bounds: Array
    table: Array


NO_DECAY = Decay(np.empty(0, np.int64), np.empty((0, 0), np.float32))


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


def padded(table: Array) -> Array:
    """Columns of zeros are added up to a whole number of strips."""
    if not table.shape[1] % LANES:
        return table
    wider = np.zeros((len(table), -(-table.shape[1] // LANES) * LANES), table.dtype)
    wider[:, : table.shape[1]] = table
    return wider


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


def key_order(keys: Array, ties: Array | None = None) -> Array:
    """It is a stable sort, or one by `ties` next, at the speed of NumPy's unstable one where few keys are equal."""
    order = keys.argsort().astype(np.int32)
    is_tied = np.zeros(len(keys) + 1, bool)
    ordered = _taken(keys, order)
    is_tied[1:-1] = ordered[1:] == ordered[:-1]
    tied = order[places := np.flatnonzero(is_tied[1:] | is_tied[:-1])]
    order[places] = tied[np.lexsort((tied if ties is None else ties[tied], ordered[places]))]
    return order


def _taken(values: Array, order: Array, room: int = 0) -> Array:
    """Rows of zeros follow, up to `room`. They take no memory until they are used."""
    result = np.zeros((max(room, len(order)), *values.shape[1:]), values.dtype)
    used = result[: len(order)]
    in_blocks(lambda part: values.take(order[part], 0, used[part], "clip"), len(order) * bool(result.size), BLOCK)
    return result


class Adjacency:
    """Each row's entries are sorted by key. A product takes the last ones, so it can stop early in a hub's row."""

    def __init__(self, entries: Entries, shape: tuple[int, int], by_key: Array | None = None) -> None:
        """`by_key` is the `key_order` of the entries, where that is known."""
        self.sizes, self.width = np.zeros(shape[0], np.int32), shape[1]
        np.add.at(self.sizes, entries.rows, np.int32(1))
        self.starts, self._room, self._used = self.sizes.cumsum() - self.sizes, self.sizes.copy(), len(entries.rows)
        by_key = key_order(entries.keys) if by_key is None else by_key
        order = adjacency.grouped(by_key, np.ascontiguousarray(entries.rows, np.int32), self.starts)
        self.columns, self.keys, self.values = (_taken(column, order, 2 * len(order)) for column in entries[1:])

    @classmethod
    def of(cls, matrix: Sparse, keys: Array | None = None) -> Self:
        """`keys` has one for each column, and by default they are the columns themselves."""
        keys = np.arange(matrix.shape[1]) if keys is None else keys.astype(np.int64)
        columns, values = matrix.indices.astype(np.int32, copy=False), np.empty((matrix.nnz, 0), np.float32)
        # Ranking the columns spares a sort of the entries.
        sizes, ranked = np.bincount(columns, minlength=len(keys)), key_order(keys)
        starts = np.empty(len(keys), np.int64)
        starts[ranked] = sizes[ranked].cumsum() - sizes[ranked]
        by_key = adjacency.grouped(np.arange(matrix.nnz, dtype=np.int32), columns, starts)
        return cls(Entries(row_numbers(matrix), columns, _taken(keys, columns), values), matrix.shape, by_key)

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
            self.columns, self.keys, self.values = (grown(each, 2 * self._used) for each in self.arrays[2:])
        old, new = ranges(self.starts[rows], self.sizes[rows]), ranges(starts, self.sizes[rows])
        for column in self.arrays[2:]:
            column[new], column[old] = column[old], 0
        self.starts[rows], self._room[rows] = starts, room

    def scatter_add(
        self, rows: Array, weights: Array, cap: int, valued: int = 0, decay: Decay = NO_DECAY
    ) -> SparseAccumulator:
        """Compute `weights.T @ self[rows]`. Only the last `valued` channels are multiplied by the entries' values."""
        slots, rows, count = np.zeros(self.width, np.int32), rows.astype(np.int32, copy=False), weights.shape[1]
        factors, by_value = (decay.bounds, padded(decay.table)), (count - valued, count)
        columns, sums = walks.scatter_add(self.arrays, slots, rows, padded(weights), cap, by_value, factors)
        return SparseAccumulator(columns, slots, np.ascontiguousarray(sums[:, : weights.shape[1]]))

    def gather_means(self, rows: Array, vectors: SparseAccumulator, cap: int) -> Array:
        """Return the mean of each channel over each row's last `cap` columns, as channels by rows."""
        means = walks.gather_means(self.arrays, rows, vectors.slots, padded(vectors.sums), cap)
        return means.T[: vectors.sums.shape[1]]


class Bipartite:
    """The same pairs, by user and by item. Only a user's entries have values."""

    def __init__(self, entries: Entries, shape: tuple[int, int]) -> None:
        self.by_user = Adjacency(entries, shape, by_key := key_order(entries.keys))
        self.by_item = Adjacency(entries.transposed(), shape[::-1], by_key)

    def resize(self, shape: tuple[int, int]) -> None:
        self.by_user.resize(shape)
        self.by_item.resize(shape[::-1])

    def replace(self, old: Entries, new: Entries) -> None:
        self.by_user.remove(old.rows, old.columns)
        self.by_item.remove(old.columns, old.rows)
        new = new.take(np.argsort(new.keys))
        self.by_user.insert(new)
        self.by_item.insert(new.transposed())
