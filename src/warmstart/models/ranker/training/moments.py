"""With times, an episode is a person at a real moment: the index is as of then, and the answers come after it.

A fold takes its SVDs at the start of its period and replays the log from there, so they age as served ones do.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, pairwise
from typing import NamedTuple

import numpy as np

from warmstart.arrays import NO_INDICES, Array
from warmstart.data.views import SESSION_GAP
from warmstart.models.ranker.config import QualityPreset
from warmstart.models.ranker.index.feature_index import FeatureIndex
from warmstart.models.ranker.training import episodes as kinds
from warmstart.models.ranker.training.episodes import MIN_USERS, Episode, EpisodeSource, Fold, one_of
from warmstart.online.live.clock import Clock
from warmstart.online.live.query import LiveQuery
from warmstart.online.live.replay import Replay, Timelines
from warmstart.online.support import MIN_SUPPORT_HISTORY

# These are shares of the log. The periods lie between them, and the last is held out.
PERIODS = 0.3, 0.45, 0.65, 0.92, 1.0
HELD_OUT_FITTED = 0.8
"""The held-out period's SVDs are taken at this share."""
HORIZON, SHORTEST_HORIZON = 0.02, 100
"""A query comes up to this share of the log before its person acts, and their answers up to as much after that."""
PROMPT_SHARE = 0.25
"""This share of the queries come at the last moment before their person acts."""
ANSWERS, EPISODES_PER_MOMENT, HELD_OUT_EPISODES, SHORT = 10, 20, 3500, 5
FEWEST_LIKES, FEWEST_MOMENTS = 1000, 8
SHARES = {
    kinds.NOTHING: 0.1,
    kinds.FEW_ITEMS: 0.27,
    kinds.SHORT_HISTORY: 0.12,
    kinds.LONG_HISTORY: 0.25,
    kinds.REPEATS: 0.1,
    kinds.ONE_FRIEND: 0.06,
    kinds.ALL_FRIENDS: 0.08,
    kinds.FRIENDS_AND_ITEMS: 0.08,
}
_KNOWN = kinds.SHORT_HISTORY, kinds.LONG_HISTORY, kinds.REPEATS


def period_folds(times: Array, users: Array, undated: int) -> list[Fold]:
    """`times` and `users` are those of the dated likes. There are no folds if those are too few, or too much alike.

    A fold's part has the times at which its SVDs are taken, and at which its queries start and end.
    """
    order, total = np.argsort(times), len(times) + undated
    if len(times) < max(FEWEST_LIKES, total / 10):
        return []
    first = max(0.0, (PERIODS[0] * total - undated) / len(times))
    shares = first + (np.array([*PERIODS, HELD_OUT_FITTED]) - PERIODS[0]) / (1 - PERIODS[0]) * (1 - first)
    *bounds, fitted = np.append(times[order], times.max() + 1)[(shares * len(times)).round().astype(np.int64)].tolist()
    learned = (times >= bounds[0]) & (times < bounds[-2])
    is_varied = len(np.unique(times[learned])) >= FEWEST_MOMENTS and (undated or bounds[0] > times.min())
    if not is_varied or len(np.unique(users[learned])) < MIN_USERS:
        return []
    periods = [(start, end) for start, end in pairwise(bounds[:-1]) if start < end]
    folds = [Fold(f"period {number}", np.array([start, start, end])) for number, (start, end) in enumerate(periods)]
    return [*folds, Fold("held out", np.array([fitted, *bounds[-2:]]), True)]


class _Plan(NamedTuple):
    moment: int
    scenario: int
    user: int
    until: int
    friends: Array
    named: int


@dataclass(frozen=True, eq=False)
class Moments(EpisodeSource):
    preset: QualityPreset

    def simulate(self, fold: Fold, rng: np.random.Generator) -> tuple[FeatureIndex, Iterator[Episode]]:
        index = self.index_of(self._replay.before(fitted := int(fold.part[0])), rng)

        def episodes() -> Iterator[Episode]:
            now = fitted
            for plan in sorted(self._plans(fold, rng), key=lambda each: each.moment):
                if plan.moment > now:
                    self._replay.advance(index, now, now := plan.moment)
                yield self._episode(plan, index, rng)

        return index, episodes()

    @cached_property
    def _replay(self) -> Replay:
        return Replay(self.data, Clock(self.settings.imports))

    @cached_property
    def _opinions(self) -> tuple[Timelines, Timelines]:
        return self._replay.opinions(np.random.default_rng(0))

    @cached_property
    def _visits(self) -> Timelines:
        return self._replay.visits(np.random.default_rng(0))

    def _plans(self, fold: Fold, rng: np.random.Generator) -> Iterator[_Plan]:
        """Real newcomers come first. Where they are too few, people who return are asked about as newcomers."""
        likes, (_, start, end) = self._opinions[0], fold.part.tolist()
        times = np.sort(likes.times)
        first, last, learned_from, learned_to = times.searchsorted(
            [start, end, self.folds[0].part[1], self.folds[-1].part[1]]
        )
        episodes = (
            HELD_OUT_EPISODES
            if fold.is_held_out
            else self.preset.episodes * (last - first) / (learned_to - learned_from)
        )
        horizon = max(SHORTEST_HORIZON, int(HORIZON * len(times)))
        moments = np.unique(
            times[np.linspace(first, last - 1, int(episodes / EPISODES_PER_MOMENT) + 1, dtype=np.int64)]
        )
        # No answer that is learned from lies in the held-out period.
        ends = np.append(times, end).clip(max=end if fold.is_held_out else self.folds[-1].part[1])

        def targets(lines: Timelines, entries: Array, samples: int) -> Iterator[tuple[int, int, int, int]]:
            """Yield a user, the moment of their query, the time at which they act, and when their answers end."""
            for _ in range(samples):
                acts = lines.times[drawn := rng.permutation(entries)]
                places = times.searchsorted(acts).clip(max=len(times) - 1)
                lags = (horizon * rng.random(len(acts)) * (rng.random(len(acts)) > PROMPT_SHARE)).astype(np.int64)
                asked = np.minimum(acts, times[(places - lags).clip(first)])
                asked, until = (
                    moments[(moments.searchsorted(asked, "right") - 1).clip(0)],
                    ends[(places + horizon).clip(max=len(times))],
                )
                yield from zip(
                    lines.users[drawn].tolist(),
                    asked.tolist(),
                    acts.tolist(),
                    np.maximum(until, acts + 1).tolist(),
                    strict=True,
                )

        def active(lines: Timelines) -> Array:
            """Each user has one entry in each half of a horizon, so the heaviest users do not fill the episodes."""
            entries = rng.permutation(np.flatnonzero((lines.times >= start) & (lines.times < end)))
            blocks = times.searchsorted(lines.times[entries]) // (horizon // 2)
            return np.asarray(
                entries[np.unique(lines.users[entries].astype(np.int64) << 32 | blocks, return_index=True)[1]]
            )

        firsts = likes.starts[:-1][np.diff(likes.starts) > 0]
        newcomers, returning = firsts[(likes.times[firsts] >= start) & (likes.times[firsts] < end)], active(likes)
        samples = 1 if fold.is_held_out else self.preset.rounds
        shares = {
            scenario: share
            for scenario, share in SHARES.items()
            if (scenario != kinds.REPEATS or "repeats" in set(self.settings.parts))
            and (scenario < kinds.ONE_FRIEND or scenario > kinds.FRIENDS_AND_ITEMS or self.data.friends.nnz)
        }
        for scenario, share in shares.items():
            wanted = int(episodes * share / sum(shares.values()))

            def planned(found: Iterator[tuple[int, int, int, int]], scenario: int = scenario) -> Iterator[_Plan]:
                return filter(
                    None, (self._plan(scenario, *target, rng) for target in islice(found, 20 * int(episodes)))
                )

            if scenario == kinds.REPEATS:
                yield from islice(planned(targets(self._visits, active(self._visits), samples)), wanted)
            elif scenario in _KNOWN:
                yield from islice(
                    planned(targets(likes, returning, samples * (1 + (scenario == kinds.SHORT_HISTORY)))), wanted
                )
            else:
                real = list(islice(planned(targets(likes, newcomers, 2 * samples - fold.is_held_out)), wanted))
                missing = (MIN_USERS if fold.is_held_out else wanted) - len(real)
                yield from chain(real, islice(planned(targets(likes, returning, samples)), max(0, missing)))

    def _plan(
        self, scenario: int, user: int, moment: int, acts: int, until: int, rng: np.random.Generator
    ) -> _Plan | None:
        """It is None if this person cannot give such an episode."""
        likes, friends, named = self._opinions[0], NO_INDICES, 0
        coming = likes.between(user, moment, until)
        if scenario in _KNOWN:
            known = coming.start - likes.starts[user]
            fits = known > 0 and (scenario == kinds.REPEATS or (known < SHORT) == (scenario == kinds.SHORT_HISTORY))
            return (
                _Plan(moment, scenario, user, until, self._replay.friends_at(user, moment, moment), 0) if fits else None
            )
        if scenario in (kinds.FEW_ITEMS, kinds.FRIENDS_AND_ITEMS) and (named := one_of(kinds.NAMED_ITEMS, rng)) >= len(
            coming
        ):
            return None
        if scenario not in (kinds.NOTHING, kinds.FEW_ITEMS):
            if not len(friends := self._replay.friends_at(user, moment, acts + SESSION_GAP)):
                return None
            counts = {kinds.ONE_FRIEND: (1,), kinds.ALL_FRIENDS: (len(friends),)}.get(
                scenario, (1, 3, *[len(friends)] * 4)
            )
            friends = rng.permutation(friends)[: one_of(counts, rng)]
        return _Plan(moment, scenario, user, until, friends, named)

    def _episode(self, plan: _Plan, index: FeatureIndex, rng: np.random.Generator) -> Episode:
        (likes, dislikes), user, repeats = self._opinions, plan.user, plan.scenario == kinds.REPEATS
        lines, own = self._visits if repeats else likes, index.likes.by_user.row(user).copy()
        coming = np.array(lines.between(user, plan.moment, plan.until), np.int64)
        if repeats:
            coming = coming[np.sort(np.unique(lines.items[coming], return_index=True)[1])]
        named, answers = lines.items[coming[: plan.named]], coming[plan.named : plan.named + ANSWERS]
        avoided = (
            dislikes.items[dislikes.between(user, plan.moment, plan.until)] if "dislikes" in index.parts else NO_INDICES
        )
        # The privacy limits withhold the same items when the model is served.
        if plan.scenario in _KNOWN:
            rare = own[index.popularity[own] <= MIN_SUPPORT_HISTORY]
            query = LiveQuery.of(index, user, plan.friends, repeats=repeats, withheld=rare[index.popularity[rare] > 1])
        else:
            said, avoided = np.split(avoided, [one_of(kinds.NAMED_DISLIKES, rng) if len(avoided) else 0])
            rare = named[index.popularity[named] < MIN_SUPPORT_HISTORY]
            query = LiveQuery.of(index, -1, plan.friends, named, said, rare)._replace(
                user=user, is_simulated=len(own) > 0
            )
        excluded = np.concatenate([own[: 0 if repeats else None], named, index.dislikes.by_user.row(user)])
        gains = index.channels.gains(lines.types[answers])
        return Episode(plan.scenario, query, lines.items[answers], gains, avoided, excluded)
