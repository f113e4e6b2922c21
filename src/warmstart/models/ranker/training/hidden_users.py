"""Without useful times, some users are hidden from the index, and each is asked about as a newcomer."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from warmstart.arrays import NO_INDICES, Array, row, row_sizes
from warmstart.data.dataset import Dataset
from warmstart.data.splits import unfriend
from warmstart.models.ranker.config import QualityPreset
from warmstart.models.ranker.index.feature_index import FeatureIndex
from warmstart.models.ranker.training import episodes as kinds
from warmstart.models.ranker.training.episodes import MIN_USERS, Episode, EpisodeSource, Fold, one_of
from warmstart.online.live.query import LiveQuery
from warmstart.online.support import MIN_SUPPORT_HISTORY

# Larger folds would make an index without them unlike the index of the whole data.
FOLD_SHARE, MAX_FOLD_USERS, MAX_VALIDATION_USERS = 0.12, 2400, 600
# Users with fewer items than this give weaker labels, and tend to be sampled last.
INFORMATIVE_ACTIVITY = 5
# Where few users are held out, each is sampled several times, with other friends and items.
MIN_SAMPLED_USERS, MAX_SAMPLES = 500, 3
# A long history leaves the fewest answers to learn from, so it is the last kind of episode to be thinned out.
LEAST_SHORT_SHARE = 0.4


def user_folds(data: Dataset, preset: QualityPreset, rng: np.random.Generator) -> list[Fold]:
    """There are none if the users are too few."""
    eligible = rng.permutation(np.flatnonzero(data.activity >= 2))
    if len(eligible) < MIN_USERS:
        return []
    size = min(MAX_FOLD_USERS, int(FOLD_SHARE * len(eligible)))
    validation, rest = np.split(eligible, [min(MAX_VALIDATION_USERS, size)])
    weights = np.minimum(data.activity[rest], INFORMATIVE_ACTIVITY) ** 3
    rest = rest[np.argsort(rng.exponential(size=len(rest)) / weights)]
    counts = np.cumsum(np.where(row_sizes(data.friends)[rest] > 0, 1 + 4 * _short_share(data, preset), 2))
    # Each fold costs a new index, so large data has larger folds.
    largest = max(size, int(FOLD_SHARE / 4 * len(eligible)))
    groups: list[Array] = []
    for done in range(preset.rounds):
        if users := int(np.searchsorted(counts, preset.episodes - done * counts[-1], side="right")):
            groups += np.array_split(rng.permutation(rest[:users]), -(-users // largest))
    return [*(Fold(f"fold {number}", users) for number, users in enumerate(groups)), Fold("held out", validation, True)]


def _short_share(data: Dataset, preset: QualityPreset) -> float:
    """A user without friends has two episodes. One with friends has a long history, and this share of four others."""
    users = np.count_nonzero(data.activity >= 2)
    return float(np.clip((preset.episodes / users - 1) / 4, LEAST_SHORT_SHARE, 1))


class HiddenUsers(EpisodeSource):
    reads_audiences = True

    def simulate(self, fold: Fold, rng: np.random.Generator) -> tuple[FeatureIndex, Iterator[Episode]]:
        data, users = self.data, fold.part
        log, friends = data.log.take(np.flatnonzero(~np.isin(data.log.users, users))), unfriend(data.friends, users)
        index = self.index_of(replace(data, log=log, friends=friends, has_present=False, events=(), store=None), rng)
        wanted = min(MIN_SAMPLED_USERS, self.preset.episodes // 20 + 1)
        samples = min(MAX_SAMPLES, -(-wanted // len(users))) if fold.is_held_out else 1
        share, sampled = 1 if fold.is_held_out else _short_share(data, self.preset), np.tile(users, samples).tolist()
        return index, (each for user in sampled for each in self._episodes(user, share, index, rng))

    def _episodes(
        self, user: int, short_share: float, index: FeatureIndex, rng: np.random.Generator
    ) -> Iterator[Episode]:
        data, items = self.data, self.data.interactions.indices
        friends = row(data.friends, user)
        friends, activity = friends[index.activity[friends] > 0], int(data.activity[user])
        for scenario, friend_count, item_count in _query_sizes(len(friends), activity, rng):
            if len(friends) and scenario != kinds.LONG_HISTORY and rng.random() >= short_share:
                continue
            entries, count = self._chronological_entries(user, rng), min(item_count, activity - 1)
            named, hidden, is_known = entries[:count], entries[count:], scenario == kinds.LONG_HISTORY
            named = named[index.popularity.take(items.take(named)) > 0]
            dislikes, avoided = self._dislikes(user, len(named) / activity * is_known, index, rng)
            chosen = (
                rng.permutation(friends)[:friend_count] if 0 < friend_count < len(friends) else friends[:friend_count]
            )
            # The privacy limits withhold the same items when the model is served.
            is_rare = index.popularity.take(own := items.take(named)) < MIN_SUPPORT_HISTORY
            query = LiveQuery.of(index, -1, chosen, own, dislikes, own[is_rare])
            types = np.zeros(len(hidden)) if data.types is None else data.types[hidden]
            # Some queries only name their items, as a newcomer's does.
            if data.types is not None and (is_known or rng.random() < 0.5):
                query = query._replace(history=query.history._replace(types=data.types[named[~is_rare]]))
            yield Episode(scenario, query, items.take(hidden), index.channels.gains(types), avoided, own)

    def _chronological_entries(self, user: int, rng: np.random.Generator) -> Array:
        """Items with equal times are shuffled, and so are those without a time, which come last."""
        matrix, times = self.data.interactions, self.data.times
        rng.shuffle(entries := np.arange(*matrix.indptr[user : user + 2].tolist()))
        return entries if times is None else entries[times.values[entries].argsort(kind="stable")]

    def _dislikes(self, user: int, share: float, index: FeatureIndex, rng: np.random.Generator) -> list[Array]:
        """The query names this share of the user's dislikes, or else a few or none. The others are to be avoided."""
        if "dislikes" not in index.parts or not len(own := row(self.data.dislikes, user)):
            return [NO_INDICES] * 2
        return np.split(
            rng.permutation(own), [rng.binomial(len(own), share) if share else one_of(kinds.NAMED_DISLIKES, rng)]
        )


def _query_sizes(friends: int, items: int, rng: np.random.Generator) -> Iterator[tuple[int, int, int]]:
    """Yield each of a user's scenarios, with the numbers of friends and of items that its query names."""
    yield kinds.FEW_ITEMS, 0, one_of(kinds.NAMED_ITEMS, rng)
    yield kinds.LONG_HISTORY, one_of((0, *[friends] * 4), rng), max(1, int(items * rng.uniform(0.5, 0.9)))
    if friends:
        yield kinds.ONE_FRIEND, 1, 0
        yield (kinds.FEW_FRIENDS, 3, 0) if friends > 3 and rng.random() < 1 / 3 else (kinds.ALL_FRIENDS, friends, 0)
        yield kinds.FRIENDS_AND_ITEMS, one_of((1, 3, *[friends] * 4), rng), one_of(kinds.NAMED_ITEMS, rng)
