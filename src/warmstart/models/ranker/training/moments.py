"""With times, an episode is a person at a real moment: the index is as of then, and the answers come after it.

A fold takes its SVDs at the start of its period and replays the log from there, so they age as served ones do.
"""

from collections.abc import Iterator

import numpy as np

from warmstart.arrays import NO_INDICES
from warmstart.caching import cached_property
from warmstart.models.ranker.index.feature_index import FeatureIndex
from warmstart.models.ranker.training import episodes as kinds
from warmstart.models.ranker.training.episodes import Episode, EpisodeSource, Fold, one_of
from warmstart.models.ranker.training.periods import KNOWN, SHARES, SOCIAL, EpisodePlan, EpisodePlanner
from warmstart.online.live.clock import Clock
from warmstart.online.live.query import LiveQuery
from warmstart.online.live.replay import Replay, Timelines
from warmstart.online.support import MIN_SUPPORT_HISTORY

ANSWERS, HELD_OUT_EPISODES = 10, 3500


class Moments(EpisodeSource):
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
        return Replay(self.data, Clock(self.settings.imported_until), int(self.folds[0].part[0]))

    @cached_property
    def _opinions(self) -> tuple[Timelines, Timelines]:
        return self._replay.opinions(np.random.default_rng(0))

    @cached_property
    def _visits(self) -> Timelines:
        return self._replay.visits(np.random.default_rng(0))

    def _plans(self, fold: Fold, rng: np.random.Generator) -> Iterator[EpisodePlan]:
        """A period's share of the episodes is its share of the likes."""
        likes, (*learned, held_out) = self._opinions[0], self.folds
        if fold.is_held_out:
            limit, episodes, samples = int(fold.part[2]), min(HELD_OUT_EPISODES, self.preset.episodes // 2), 1
        else:
            limit, samples = int(held_out.part[1]), self.preset.rounds
            own, every = (
                ((likes.times >= start) & (likes.times < end)).sum()
                for start, end in (fold.part[1:], (learned[0].part[1], limit))
            )
            episodes = int(self.preset.episodes * own / every)
        visits = self._visits if "repeats" in set(self.settings.parts) else None
        unused = [kinds.REPEATS] * (visits is None) + [*SOCIAL] * (not self.data.friends.nnz)
        scenarios = [scenario for scenario in SHARES if scenario not in unused]
        return EpisodePlanner(self._replay, likes, fold, limit, episodes, rng).plans(scenarios, samples, visits)

    def _episode(self, plan: EpisodePlan, index: FeatureIndex, rng: np.random.Generator) -> Episode:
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
        if plan.scenario in KNOWN:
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
