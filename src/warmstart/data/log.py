"""The log of interactions, and the matrices that are views of it. Files, frames and events all enter it here."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from warmstart.arrays import Array, Arrays, Sparse, row_numbers
from warmstart.events import EARLIEST, PLAIN, REMOVAL, UNTIMED, Event, interaction_rank, is_liked

_COLUMN_TYPES = np.int32, np.int32, np.int64, np.int8, np.float64


@dataclass(frozen=True, eq=False)
class PairValues:
    pairs: Sparse
    values: Array
    """There is one for each stored entry of `pairs`, which is NaN where it is not known."""


@dataclass(frozen=True, eq=False)
class InteractionLog:
    """Rows are sorted by user, then by item, then by `interaction_rank`, so the last row of a pair is that which holds.

    A column with one value throughout is a broadcast of it, and takes no memory.
    """

    users: Array
    items: Array
    times: Array
    """They count microseconds since 1970, and are `UNTIMED` where they are not known."""
    types: Array
    values: Array
    """They are ratings or counts, and NaN where there is none."""

    @classmethod
    def of(
        cls,
        users: ArrayLike,
        items: ArrayLike,
        times: ArrayLike = UNTIMED,
        types: ArrayLike = PLAIN,
        values: ArrayLike = np.nan,
    ) -> Self:
        """Take rows in any order. Repeats stay, but two dated rows that agree in everything are one that was resent."""
        given = zip((users, items, times, types, values), _COLUMN_TYPES, strict=True)
        log = cls(*(np.broadcast_to(np.asarray(column, type_), np.shape(users)) for column, type_ in given))
        keys = _pair_keys(log.users, log.items)
        order = np.argsort(keys)
        same_pair = np.flatnonzero(np.diff(keys[order]) == 0)
        # Only the repeated pairs need the slower sort by every column.
        places = np.union1d(same_pair, same_pair + 1)
        rows = order[places]
        ranks = np.nan_to_num(log.values[rows], nan=-np.inf), log.types[rows], log.times[rows], keys[rows]
        order[places] = rows[within := np.lexsort(ranks)]
        is_resent = np.all([rank[within][1:] == rank[within][:-1] for rank in ranks], axis=0)
        return log.take(np.delete(order, places[1:][is_resent & (ranks[2][within][1:] != UNTIMED)]))

    @classmethod
    def of_matrix(cls, matrix: Sparse) -> Self:
        return cls.of(row_numbers(matrix), matrix.indices)

    def __len__(self) -> int:
        return len(self.users)

    @property
    def columns(self) -> list[Array]:
        return [getattr(self, field.name) for field in fields(self)]

    def take(self, rows: Array) -> Self:
        others = (
            np.broadcast_to(column[:1], len(rows)) if column.strides == (0,) else column[rows]
            for column in self.columns[2:]
        )
        return type(self)(self.users[rows], self.items[rows], *others)

    def of_pairs(self, *matrices: Sparse) -> Self:
        """Keep only the rows of the pairs that these matrices have."""
        wanted = np.concatenate([_pair_keys(row_numbers(matrix), matrix.indices) for matrix in matrices])
        wanted, keys = np.append(np.sort(wanted), np.iinfo(np.int64).max), _pair_keys(self.users, self.items)
        return self.take(np.flatnonzero(wanted[np.searchsorted(wanted, keys)] == keys))

    def is_overruled_by(self, event: Event, user: int, item: int) -> bool:
        """Whether an event about this pair would be its last row. It is not, if the log has that very row."""
        # A NumPy integer of the column's type spares the search a conversion of the whole column.
        start, end = self.users.searchsorted(np.array([user, user + 1], np.int32))
        last = start + self.items[start:end].searchsorted(np.int32(item), "right") - 1
        if last < start or self.items[last] != item:
            return True
        return event.rank[:3] > interaction_rank(int(self.times[last]), int(self.types[last]), float(self.values[last]))

    @cached_property
    def latest_time(self) -> int:
        return int(self.times.max(initial=UNTIMED))

    @property
    def pair_count(self) -> int:
        return int(np.count_nonzero(self._is_last))

    def liked(self, shape: tuple[int, int], min_rating: float | None) -> Sparse:
        """The pairs whose last row is a like."""
        return self._matrix(self._is_last & self._is_like(min_rating), shape)

    def not_liked(self, shape: tuple[int, int], min_rating: float | None) -> Sparse:
        """The pairs whose last row is neither a like nor a removal."""
        return self._matrix(self._is_last & ~self._is_like(min_rating) & (self.types != REMOVAL), shape)

    def first_times(self, min_rating: float | None) -> Array | None:
        """For each liked pair, the earliest known time of a like since its last removal, in seconds since 1970."""
        return self._per_liked_pair(self.times > EARLIEST, self.times, 1e6, min_rating, np.minimum)

    def last_values(self, min_rating: float | None) -> Array | None:
        """For each liked pair, the value of the latest like that has one, since its last removal."""
        return self._per_liked_pair(~np.isnan(self.values), self.values, 1, min_rating, np.maximum)

    def _per_liked_pair(
        self, is_known: Array, column: Array, unit: float, min_rating: float | None, pick: np.ufunc
    ) -> Array | None:
        """`pick` chooses among the numbers of a pair's rows. The result is None if no pair has a value."""
        if not is_known.any():
            return None
        rows, ends, is_like = np.arange(len(self)), np.flatnonzero(self._is_last), self._is_like(min_rating)
        starts = np.append(0, ends[:-1] + 1)
        last_removal = np.maximum.reduceat(np.where(self.types == REMOVAL, rows, -1), starts)
        counts = is_known & is_like & (rows > np.repeat(last_removal, ends + 1 - starts))
        none = len(self) if pick is np.minimum else -1
        picked = pick.reduceat(np.where(counts, rows, none), starts)[is_like[ends]]
        if (picked == none).all():
            return None
        return np.where(picked == none, np.nan, column[picked.clip(0, len(self) - 1)] / unit)

    @cached_property
    def _is_last(self) -> Array:
        return np.append((np.diff(self.users) != 0) | (np.diff(self.items) != 0), True)[: len(self)]

    def _is_like(self, min_rating: float | None) -> Any:
        return is_liked(self.types, self.values, min_rating)

    def _matrix(self, is_kept: Array, shape: tuple[int, int]) -> Sparse:
        # Where every row is kept, the matrix shares the log's memory, which may be a mapped file's.
        users, items = (column if is_kept.all() else column[is_kept] for column in (self.users, self.items))
        indptr = users.searchsorted(np.arange(shape[0] + 1, dtype=np.int32)).astype(np.int32)
        return sp.csr_array((np.ones(len(items), np.float32), items, indptr), shape=shape)

    def to_arrays(self) -> Arrays:
        """A column of times, types or values that holds one value throughout is stored as that value."""
        arrays = {"users": self.users, "items": self.items}
        for name, column in (("times", self.times), ("types", self.types), ("values", self.values)):
            is_constant = np.array_equal(column, np.broadcast_to(column[:1], len(self)), equal_nan=True)
            arrays[name] = column[:1] if is_constant else column
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        others = (np.broadcast_to(arrays[name], len(arrays["users"])) for name in ("times", "types", "values"))
        return cls(arrays["users"], arrays["items"], *others)


def _pair_keys(users: Array, items: Array) -> Array:
    keys: Array = users.astype(np.int64) << 32 | items
    return keys
