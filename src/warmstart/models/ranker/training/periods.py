"""Which moments of a log are learned from, and who is asked about at each."""

from collections.abc import Iterator
from itertools import chain, islice, pairwise
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from warmstart.arrays import NO_INDICES, Array
from warmstart.data.views import SESSION_GAP
from warmstart.models.ranker.training import episodes as kinds
from warmstart.models.ranker.training.episodes import MIN_USERS, Fold, one_of
from warmstart.online.live.replay import Replay, Timelines

# These are shares of the log. The periods lie between them, and the last is held out.
PERIODS = 0.3, 0.45, 0.65, 0.92, 1.0
MOST_REPLAYED = 3_000_000
"""In a longer log, the periods are this many likes at its end, and those that are learned from become one."""
HELD_OUT_FITTED = 0.8
"""The held-out period's SVDs are taken at this share."""
HORIZON, SHORTEST_HORIZON = 0.02, 100
"""A query comes up to this share of the log before its person acts, and their answers up to as much after that."""
PROMPT_SHARE = 0.25
"""This share of the queries come at the last moment before their person acts."""
EPISODES_PER_MOMENT, SHORT = 20, 5
MOST_TRIES = 200
"""So many people are tried for each episode that is wanted."""
FEWEST_LIKES, FEWEST_MOMENTS = 1000, 8
SHARES = {
    kinds.NOTHING: 0.1,
    kinds.FEW_ITEMS: 0.27,
    kinds.SHORT_HISTORY: 0.12,
    kinds.LONG_HISTORY: 0.25,
    kinds.REPEATS: 0.2,
    kinds.ONE_FRIEND: 0.06,
    kinds.ALL_FRIENDS: 0.08,
    kinds.FRIENDS_AND_ITEMS: 0.08,
}
KNOWN = kinds.SHORT_HISTORY, kinds.LONG_HISTORY, kinds.REPEATS
SOCIAL = kinds.ONE_FRIEND, kinds.ALL_FRIENDS, kinds.FRIENDS_AND_ITEMS


def period_folds(times: Array, users: Array, undated: int) -> list[Fold]:
    """`times` and `users` are those of the dated likes. There are no folds if those are too few, or too much alike.

    A fold's part has the times at which its SVDs are taken, and at which its queries start and end.
    """
    total = len(times) + undated
    if len(times) < max(FEWEST_LIKES, total / 10):
        return []
    first = max(0.0, (PERIODS[0] * total - undated) / len(times))
    is_long, first = (1 - first) * len(times) > MOST_REPLAYED, max(first, 1 - MOST_REPLAYED / len(times))
    cuts = np.array([*((PERIODS[0], *PERIODS[-2:]) if is_long else PERIODS), HELD_OUT_FITTED])
    shares = first + (cuts - PERIODS[0]) / (1 - PERIODS[0]) * (1 - first)
    places = (shares * len(times)).round().astype(np.int64)
    *bounds, fitted = (np.sort(times).take(places, mode="clip") + (places >= len(times))).tolist()
    learned = (times >= bounds[0]) & (times < bounds[-2])
    is_varied = len(np.unique(times[learned])) >= FEWEST_MOMENTS and (undated or bounds[0] > times.min())
    if not is_varied or len(np.unique(users[learned])) < MIN_USERS:
        return []
    periods = [(start, end) for start, end in pairwise(bounds[:-1]) if start < end]
    folds = [Fold(f"period {number}", np.array([start, start, end])) for number, (start, end) in enumerate(periods)]
    return [*folds, Fold("held out", np.array([fitted, *bounds[-2:]]), True)]


class EpisodePlan(NamedTuple):
    moment: int
    scenario: int
    user: int
    until: int
    """The answers come before this time."""
    friends: Array
    named: int
    """The query names so many of the person's next items."""


class EpisodePlanner:
    """It draws the episodes of one period. A position counts the likes that came before."""

    def __init__(self, replay: Replay, likes: Timelines, fold: Fold, limit: int, episodes: int, rng: Generator) -> None:
        """No answer comes at `limit` or after it. `likes` may be those of a sample of the users."""
        self._replay, self._likes, self._rng, self._episodes = replay, likes, rng, episodes
        self._is_held_out, (_, self._start, self._end) = fold.is_held_out, fold.part.tolist()
        self._times = times = np.sort(likes.times)
        self._first, last = times.searchsorted([self._start, self._end])
        self._horizon, self._ends = (
            max(SHORTEST_HORIZON, int(HORIZON * len(times) * min(1, MOST_REPLAYED / (1 - PERIODS[0]) / replay.size))),
            np.append(times, limit).clip(max=limit),
        )
        positions = np.linspace(self._first, last - 1, episodes // EPISODES_PER_MOMENT + 1, dtype=np.int64)
        self._moments = np.unique(times[positions])

    def plans(self, scenarios: list[int], samples: int, visits: Timelines | None) -> Iterator[EpisodePlan]:
        """Real newcomers come first. Where they are too few, people who return are asked about as newcomers."""
        likes = self._likes
        firsts = likes.starts[:-1][np.diff(likes.starts) > 0]
        newcomers, returning = firsts[self._is_within(likes.times[firsts])], self._spread(likes)
        for scenario in scenarios:
            wanted = int(self._episodes * SHARES[scenario] / sum(SHARES[each] for each in scenarios))
            if scenario == kinds.REPEATS and visits is not None:
                yield from self._draw(scenario, visits, self._spread(visits), samples, wanted)
            elif scenario in KNOWN:
                yield from self._draw(
                    scenario, likes, returning, samples * (1 + (scenario == kinds.SHORT_HISTORY)), wanted
                )
            else:
                real = self._draw(scenario, likes, newcomers, samples if self._is_held_out else 2 * samples, wanted)
                missing = (MIN_USERS if self._is_held_out else wanted) - len(real)
                yield from chain(real, self._draw(scenario, likes, returning, samples, max(0, missing)))

    def _is_within(self, times: Array) -> Array:
        return np.asarray((times >= self._start) & (times < self._end))

    def _spread(self, lines: Timelines) -> Array:
        """Each user has one entry in each half of a horizon, so the heaviest users do not fill the episodes."""
        entries = self._rng.permutation(np.flatnonzero(self._is_within(lines.times)))
        blocks = self._times.searchsorted(lines.times[entries]) // (self._horizon // 2)
        return np.asarray(
            entries[np.unique(lines.users[entries].astype(np.int64) << 32 | blocks, return_index=True)[1]]
        )

    def _draw(self, scenario: int, lines: Timelines, entries: Array, samples: int, wanted: int) -> list[EpisodePlan]:
        """Each entry is an act that a query comes before. It is tried up to `samples` times, with other lags."""
        rng, times = self._rng, self._times
        drawn = np.concatenate([rng.permutation(entries) for _ in range(samples)])[: MOST_TRIES * wanted]
        positions = times.searchsorted(acts := lines.times[drawn]).clip(max=len(times) - 1)
        lags = (self._horizon * rng.random(len(acts)) * (rng.random(len(acts)) > PROMPT_SHARE)).astype(np.int64)
        asked = np.minimum(acts, times[(positions - lags).clip(self._first)])
        moments = np.minimum(acts, self._moments[(self._moments.searchsorted(asked, "right") - 1).clip(0)])
        until = np.maximum(acts + 1, self._ends[(positions + self._horizon).clip(max=len(times))])
        targets = zip(*(each.tolist() for each in (lines.users[drawn], moments, acts, until)), strict=True)
        return list(islice(filter(None, (self._plan(scenario, *target) for target in targets)), wanted))

    def _plan(self, scenario: int, user: int, moment: int, acts: int, until: int) -> EpisodePlan | None:
        """It is None if this person cannot give such an episode."""
        coming, friends, named, rng = self._likes.between(user, moment, until), NO_INDICES, 0, self._rng
        if scenario in KNOWN:
            known = coming.start - self._likes.starts[user]
            if not known or (scenario != kinds.REPEATS and (known < SHORT) != (scenario == kinds.SHORT_HISTORY)):
                return None
            return EpisodePlan(moment, scenario, user, until, self._replay.friends_at(user, moment, moment), 0)
        if scenario in (kinds.FEW_ITEMS, kinds.FRIENDS_AND_ITEMS):
            named = one_of(kinds.NAMED_ITEMS, rng)
        if named >= len(coming):
            return None
        if scenario in SOCIAL:
            if not len(friends := self._replay.friends_at(user, moment, acts + SESSION_GAP)):
                return None
            counts = {kinds.ONE_FRIEND: (1,), kinds.ALL_FRIENDS: (len(friends),)}
            friends = rng.permutation(friends)[: one_of(counts.get(scenario, (1, 3, *[len(friends)] * 4)), rng)]
        return EpisodePlan(moment, scenario, user, until, friends, named)
