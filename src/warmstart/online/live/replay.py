"""Replaying a log through the live state, which then holds all that came before a moment and nothing else."""

from dataclasses import replace

import numpy as np

from warmstart.arrays import Array, keep_entries, ranges, row_numbers
from warmstart.data.dataset import Dataset
from warmstart.data.views import LogViews
from warmstart.events import UNTIMED
from warmstart.online.live.clock import Clock
from warmstart.online.live.state import LiveState

NEVER = np.iinfo(np.int64).max


class Replay:
    """Undated rows come before every moment. A tie comes when both people have acted, or at its own time if later."""

    def __init__(self, data: Dataset, clock: Clock) -> None:
        self._data, log = data, data.log
        self.times = np.where(clock.is_dated(log.times), log.times, UNTIMED)
        self.joined = np.full(len(data.users), NEVER)
        np.minimum.at(self.joined, log.users, self.times)
        users, friends = row_numbers(data.friends), data.friends.indices.astype(np.int32)
        stated = data.tie_times.at(users, friends)
        self.stated_tie_times = np.where(Clock.of(stated).is_dated(stated), stated, UNTIMED)
        """They follow `friends.indices`."""
        self._tie_times = np.max([self.stated_tie_times, self.joined[users], self.joined[friends]], axis=0)
        self._starts = np.append(log.pair_starts(), len(log))
        self._rows, ties = np.argsort(self.times), np.argsort(self._tie_times)
        self._row_times, self._ties = self.times[self._rows], np.column_stack([users, friends])[ties]
        self._sorted_tie_times = self._tie_times[ties]

    def before(self, moment: int) -> Dataset:
        log, friends = self._data.log.take(np.flatnonzero(self.times < moment)), self._data.friends
        return replace(
            self._data, log=log, friends=keep_entries(friends, self._tie_times < moment), events=(), store=None
        )

    def advance(self, state: LiveState, since: int, until: int) -> None:
        """The state is as of `since`, and becomes as of `until`."""
        rows = self._rows[slice(*self._row_times.searchsorted([since, until]))]
        if len(pairs := np.unique(self._starts.searchsorted(rows, "right") - 1)):
            rows = ranges(self._starts[pairs], self._starts[pairs + 1] - self._starts[pairs])
            log = self._data.log.take(rows[self.times[rows] < until])
            state.set_pairs(LogViews(log, self._data.feedback, state.shape).pair_states())
        if len(ties := self._ties[slice(*self._sorted_tie_times.searchsorted([since, until]))]):
            users, others = np.unique(np.sort(ties, axis=1), axis=0).T
            state.set_ties(users, others, np.ones(len(users), bool))

    def friends_at(self, user: int, moment: int, named_by: int) -> Array:
        """The friends who acted before the moment, and whom the user had by `named_by`."""
        own = slice(*self._data.friends.indptr[user : user + 2])
        friends: Array = self._data.friends.indices[own]
        return friends[(self.joined[friends] < moment) & (self.stated_tie_times[own] < named_by)]
