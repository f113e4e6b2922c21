"""The matrices that are views of the log: who likes what, how much and since when, and who dislikes what."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from warmstart.arrays import Array, Sparse
from warmstart.data.feedback import RATING, FeedbackRules
from warmstart.data.log import InteractionLog
from warmstart.events import EARLIEST, UNTIMED

SESSION_GAP = 3600 * 10**6
"""A pause of more microseconds than this ends a visit, or a session."""


class PairStates(NamedTuple):
    """It is what stands of each pair's rows."""

    users: Array
    items: Array
    first: Array
    last: Array
    """These two are the times of the standing rows."""
    visits: Array
    weights: Array
    """They are positive for likes, negative for dislikes, and otherwise zero."""
    types: Array

    @classmethod
    def without_opinion(cls, users: Array, items: Array) -> Self:
        times, zeros = np.full(len(users), UNTIMED), np.zeros(len(users), np.float32)
        return cls(np.ascontiguousarray(users), np.ascontiguousarray(items), times, times, zeros, zeros, zeros)

    def take(self, which: Array | slice) -> "PairStates":
        return PairStates(*(column[which] for column in self))

    def where(self, is_kept: Array) -> "PairStates":
        """If all are kept, nothing is copied."""
        return self if is_kept.all() else self.take(is_kept)


@dataclass(frozen=True, eq=False)
class PairValues:
    pairs: Sparse
    values: Array
    """There is one for each stored entry of `pairs`, which is NaN where it is not known."""


class LogViews:
    """Each pair has the weight and the type of its strongest standing row, as `FeedbackRules.preference` has it."""

    def __init__(self, log: InteractionLog, rules: FeedbackRules, shape: tuple[int, int]) -> None:
        self._log, self._shape = log, shape
        starts, weights = log.pair_starts(), row_weights(log, rules)
        # Where each row is a pair, nothing is copied, so the views share the log's memory, which may be mapped.
        self._starts = None if len(starts) == len(log) else starts
        self._stands, self.weights, self.types = ~np.isnan(weights), weights, log.types
        if self._starts is None:
            return
        ends = np.append(starts[1:], len(log))
        is_contested = np.logical_or.reduceat((log.types < 0) | (weights <= 0), starts) & (ends - starts > 1)
        for start, end in zip(starts[is_contested].tolist(), ends[is_contested].tolist(), strict=True):
            self._stands[start:end] = False
            self._stands[[start + place for place in rules.standing(log.rows(start, end))]] = True
        sizes = np.where(self._stands, np.abs(weights), -1)
        is_strongest = self._stands & (sizes == np.repeat(np.maximum.reduceat(sizes, starts), ends - starts))
        self.types = np.maximum.reduceat(np.where(is_strongest, log.types, -1), starts)
        self.weights = np.fmax.reduceat(np.where(is_strongest, weights, np.nan), starts)

    def matrix(self, is_kept: Array) -> Sparse:
        """`is_kept` is a mask of the pairs."""
        rows = is_kept if self._starts is None else self._starts[is_kept]
        is_whole = self._starts is None and is_kept.all()
        users, items = (column if is_whole else column[rows] for column in (self._log.users, self._log.items))
        indptr = users.searchsorted(np.arange(self._shape[0] + 1, dtype=np.int32)).astype(np.int32)
        return sp.csr_array((np.ones(len(items), np.float32), items, indptr), shape=self._shape)

    def pair_states(self) -> PairStates:
        log, starts, weights = self._log, self._starts, np.nan_to_num(self.weights)
        if starts is None:
            ones = np.broadcast_to(np.float32(1), len(log))
            return PairStates(log.users, log.items, log.times, log.times, ones, weights, self.types)
        first = np.minimum.reduceat(np.where(self._stands, log.times, np.iinfo(np.int64).max), starts)
        last = np.maximum.reduceat(np.where(self._stands, log.times, UNTIMED), starts)
        rows = np.flatnonzero(self._stands)
        pairs, times = starts.searchsorted(rows, "right") - 1, log.times[rows]
        is_return = (np.diff(pairs) == 0) & ((np.diff(times) > SESSION_GAP) | (times[:-1] <= EARLIEST))
        visits = 1 + np.bincount(pairs[1:][is_return], minlength=len(starts))
        return PairStates(log.users[starts], log.items[starts], first, last, visits, weights, self.types)

    def first_times(self) -> Array | None:
        """For each liked pair, the earliest known time of a standing row, in seconds since 1970."""
        return self._per_liked_pair(self._log.times > EARLIEST, self._log.times, 1e6, np.minimum)

    def last_values(self) -> Array | None:
        """For each liked pair, its latest standing rating, or where the log has no ratings, its latest count."""
        is_known = ~np.isnan(self._log.values)
        is_rated = is_known & (self._log.types == RATING)
        return self._per_liked_pair(is_rated if is_rated.any() else is_known, self._log.values, 1, np.maximum)

    def _per_liked_pair(self, is_known: Array, column: Array, unit: float, pick: np.ufunc) -> Array | None:
        """`pick` chooses among the numbers of a pair's rows. The result is None if no pair has a value."""
        if not is_known.any():
            return None
        none = len(column) if pick is np.minimum else -1
        rows = np.where(is_known & self._stands, np.arange(len(column)), none)
        picked = (rows if self._starts is None else pick.reduceat(rows, self._starts))[self.weights > 0]
        if (picked == none).all():
            return None
        return np.where(picked == none, np.nan, column[picked.clip(0, len(column) - 1)] / unit)


def row_weights(log: InteractionLog, rules: FeedbackRules) -> Array:
    """Each row's own weight, whether or not it stands."""
    by_code = np.array([rules.weight(code, np.nan) for code in range(len(rules.names))] + [np.nan], np.float32)
    if log.types.strides == (0,) and len(log) and log.types[0] != RATING:
        return np.broadcast_to(by_code[max(log.types[0], -1)], len(log))
    weights: Array = by_code[np.maximum(log.types, -1)]
    ratings, places = np.unique(log.values[is_rated := log.types == RATING], return_inverse=True)
    weights[is_rated] = np.array([rules.weight(RATING, rating) for rating in ratings.tolist()], np.float32)[places]
    return weights
