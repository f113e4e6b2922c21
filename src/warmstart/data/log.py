"""The log of interactions. Files, frames and events all enter it here."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from warmstart.arrays import Array, Arrays, Sparse, row_numbers
from warmstart.caching import cached_property
from warmstart.data.feedback import PLAIN, RATING, Row
from warmstart.events import UNTIMED

_COLUMN_TYPES = np.int32, np.int32, np.int64, np.int8, np.float64


@dataclass(frozen=True, eq=False)
class InteractionLog:
    """Rows are sorted by user, then by item, then as `Row` sorts.

    A column with one value throughout is a broadcast of it, and takes no memory.
    """

    users: Array
    items: Array
    times: Array
    """They count microseconds since 1970, and are `UNTIMED` where they are not known."""
    types: Array
    """They are the codes of the data's `FeedbackRules`."""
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
        *,
        adds_up: bool = False,
    ) -> Self:
        """Take rows in any order. Repeats stay, but two dated rows that agree in everything are one that was resent.

        With `adds_up`, they are lines of one order, and that row has the sum of their quantities.
        """
        given = zip((users, items, times, types, values), _COLUMN_TYPES, strict=True)
        log = cls(*(np.broadcast_to(np.asarray(column, type_), np.shape(users)) for column, type_ in given))
        keys = _pair_keys(log.users, log.items)
        order = np.argsort(keys)
        same_pair = np.flatnonzero(np.diff(keys[order]) == 0)
        if not len(same_pair):
            return log.take(order)
        # Only the repeated pairs need the slower sort by every column.
        places = np.union1d(same_pair, same_pair + 1)
        rows = order[places]
        types = np.abs(log.types[rows]) + 128 * (log.types[rows] < 0)
        ranks = np.nan_to_num(log.values[rows], nan=-np.inf), types, log.times[rows], keys[rows]
        order[places] = rows[within := np.lexsort(ranks)]
        is_resent = np.all([rank[within][1:] == rank[within][:-1] for rank in ranks], axis=0)
        del keys
        kept = np.delete(np.arange(len(order)), places[1:][is_resent & (ranks[2][within][1:] != UNTIMED)])
        log = log.take(order[kept])
        if not adds_up:
            return log
        return replace(log, values=log.values * np.where(log.types == RATING, 1, np.diff(kept, append=len(order))))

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

    def of_user(self, user: int) -> slice:
        starts = self._user_starts.data
        return slice(starts[user], starts[user + 1]) if 0 <= user < len(starts) - 1 else slice(0, 0)

    def of_pair(self, user: int, item: int) -> list[Row]:
        own, items = self.of_user(user), self.items.data
        start = bisect_left(items, item, own.start, own.stop)
        if start == own.stop or items[start] != item:
            return []
        return self.rows(start, bisect_right(items, item, start, own.stop))

    @cached_property
    def _user_starts(self) -> Array:
        # Numbers of the column's type spare the search a conversion of the whole column.
        return self.users.searchsorted(np.arange(self.users[-1] + 2 if len(self) else 0, dtype=np.int32))

    def rows(self, start: int, end: int) -> list[Row]:
        return [*map(Row.of, *(column[start:end].tolist() for column in (self.times, self.types, self.values)))]

    def pair_starts(self) -> Array:
        """The first row of each pair."""
        return np.flatnonzero(np.append(True, (np.diff(self.users) != 0) | (np.diff(self.items) != 0))[: len(self)])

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
