"""Replaying a log through the live state, which then holds all that came before a moment and nothing else."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from warmstart.arrays import Array, keep_entries, ranges, row_numbers
from warmstart.caching import cached_property
from warmstart.data.dataset import Dataset
from warmstart.data.views import LogViews, row_weights
from warmstart.events import FRIENDSHIP, INTERACTION, UNTIMED, Event
from warmstart.online.live.clock import Clock
from warmstart.online.live.state import LiveState

NEVER = np.iinfo(np.int64).max
MOST_SAMPLED = 5_000_000


class Timelines:
    """Each user's items in order of time, with equal times at random."""

    def __init__(self, users: Array, items: Array, times: Array, types: Array, count: int, rng: Generator) -> None:
        order = np.lexsort((rng.random(len(users)), times, users))
        self.users, self.items, self.times, self.types = (each[order] for each in (users, items, times, types))
        self.starts = np.searchsorted(self.users, np.arange(count + 1))

    def between(self, user: int, start: int, end: int) -> range:
        first, last = self.starts[user : user + 2]
        return range(*(first + self.times[first:last].searchsorted([start, end])).tolist())


class Replay:
    """Undated rows come before every moment. A tie comes when both people have acted, or at its own time if later."""

    def __init__(self, data: Dataset, clock: Clock, start: int = UNTIMED) -> None:
        """It can advance from `start` on."""
        self._data, self._clock, self.size, log = data, clock, len(data.log), data.log
        self.times = log.times if clock.is_dated(log.times).all() else clock.useful(log.times)
        self.joined = np.full(len(data.users), NEVER)
        np.minimum.at(self.joined, log.users, self.times)
        users, friends = row_numbers(data.friends), data.friends.indices.astype(np.int32, copy=False)
        self.stated_tie_times = np.broadcast_to(np.int64(UNTIMED), len(users))
        """They follow `friends.indices`."""
        if len(data.tie_times.pairs):
            self.stated_tie_times = Clock.of(stated := data.tie_times.began_at(users, friends)).useful(stated)
        self._tie_times = np.maximum(self.stated_tie_times, np.maximum(self.joined[users], self.joined[friends]))
        self._starts = None if len(starts := log.pair_starts()) == len(log) else np.append(starts, len(log))
        self._rows, ties = (_in_order_from(each, start) for each in (self.times, self._tie_times))
        self._row_times, self._ties = self.times[self._rows], np.column_stack([users[ties], friends[ties]])
        self._sorted_tie_times = self._tie_times[ties]

    def before(self, moment: int) -> Dataset:
        log, friends = self._data.log.take(np.flatnonzero(self.times < moment)), self._data.friends
        return replace(
            self._data, log=log, friends=keep_entries(friends, self._tie_times < moment), events=(), store=None
        )

    def advance(self, state: LiveState, since: int, until: int) -> None:
        """The state is as of `since`, and becomes as of `until`."""
        rows = self._rows[slice(*self._row_times.searchsorted([since, until]))]
        rows = np.sort(rows)
        if len(rows) and self._starts is not None:
            pairs = np.unique(self._starts.searchsorted(rows, "right") - 1)
            rows = ranges(self._starts[pairs], self._starts[pairs + 1] - self._starts[pairs])
        if len(rows):
            log = self._data.log.take(rows[self.times[rows] < until])
            state.set_pairs(LogViews(log, self._data.feedback, state.shape).pair_states())
        if len(ties := self._ties[slice(*self._sorted_tie_times.searchsorted([since, until]))]):
            users, others = np.unique(np.sort(ties, axis=1), axis=0).T
            state.set_ties(users, others, np.ones(len(users), bool))

    def events(self, since: int, until: int) -> list[Event]:
        """The same rows and ties as `advance` takes in, as a site would send them."""
        data, rows = self._data, self._rows[slice(*self._row_times.searchsorted([since, until]))]
        events = [
            Event(
                INTERACTION, data.users[user], data.items[item], time, code < 0, data.feedback.event_value(code, value)
            )
            for user, item, time, code, value in zip(
                *(each.tolist() for each in data.log.take(rows).columns), strict=True
            )
        ]
        span = slice(*self._sorted_tie_times.searchsorted([since, until]))
        ties = zip(self._ties[span].tolist(), self._sorted_tie_times[span].tolist(), strict=True)
        return events + [
            Event(FRIENDSHIP, data.users[user], data.users[friend], time, False)
            for (user, friend), time in ties
            if data.directed or user < friend
        ]

    def opinions(self, rng: Generator) -> tuple[Timelines, Timelines]:
        """These are the sample's likes and dislikes that stand in the end, each at its first time."""
        pairs, count = self._sample.pair_states(), len(self._data.users)
        likes, dislikes = (
            Timelines(each.users, each.items, self._clock.useful(each.first), each.types, count, rng)
            for each in (pairs.take(pairs.weights > 0), pairs.take(pairs.weights < 0))
        )
        return likes, dislikes

    def visits(self, rng: Generator) -> Timelines:
        """It has every row of the sample that is a like, the repeats too."""
        log = self._sample.log
        log = log.take(np.flatnonzero(row_weights(log, self._data.feedback) > 0))
        return Timelines(log.users, log.items, self._clock.useful(log.times), log.types, len(self._data.users), rng)

    @cached_property
    def _sample(self) -> Dataset:
        return sample_of_users(self._data)[0]

    def friends_at(self, user: int, moment: int, named_by: int) -> Array:
        """The friends who acted before the moment, and whom the user had by `named_by`."""
        own = slice(*self._data.friends.indptr[user : user + 2])
        friends: Array = self._data.friends.indices[own]
        return friends[(self.joined[friends] < moment) & (self.stated_tie_times[own] < named_by)]


def sample_of_users(data: Dataset) -> tuple[Dataset, int]:
    """Keep the rows of every nth user, so that about `MOST_SAMPLED` are left. Return n too."""
    if (step := len(data.log) // MOST_SAMPLED + 1) == 1:
        return data, step
    return replace(data, log=data.log.take(np.flatnonzero(data.log.users % step == 0))), step


def _in_order_from(times: Array, start: int) -> Array:
    places = np.flatnonzero(times >= start)
    return places[times[places].argsort()]
