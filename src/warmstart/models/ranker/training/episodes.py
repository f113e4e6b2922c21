"""An episode is a cold-start query by a user whom the index has not seen. Their other items are its relevant ones."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from warmstart.arrays import Array, Sparse, row, row_sizes, without_rows
from warmstart.data.dataset import Dataset
from warmstart.data.splits import unfriend
from warmstart.models.ranker.candidates.neighbours import RankerQuery
from warmstart.models.ranker.index.feature_index import FeatureIndex
from warmstart.models.ranker.sparse import union

SCENARIOS = ("one friend", "three friends", "all friends", "friends and items", "a few items", "a long history")
ONE_FRIEND, FEW_FRIENDS, ALL_FRIENDS, FRIENDS_AND_ITEMS, FEW_ITEMS, LONG_HISTORY = range(len(SCENARIOS))
# Larger folds would make an index without them unlike the index of the whole data.
FOLD_SHARE, MAX_FOLD_USERS = 0.12, 1500
MAX_VALIDATION_USERS, MAX_SIMILARITY_USERS = 600, 1000
# With fewer users than this, nothing is learned, since the ranker would overfit.
MIN_USERS = 100
# Users with fewer items than this give weaker labels, and tend to be sampled last.
INFORMATIVE_ACTIVITY = 5


class Episode(NamedTuple):
    scenario: int
    query: RankerQuery
    relevant: Array


class UserFolds(NamedTuple):
    """The three groups are disjoint. A user who trained the similarity model would leak into their own features."""

    validation: Array
    similarity: Array
    folds: list[Array]


def split_users(data: Dataset, episodes: int, rounds: int, rng: np.random.Generator) -> UserFolds | None:
    eligible = rng.permutation(np.flatnonzero(data.activity >= 2))
    if len(eligible) < MIN_USERS:
        return None
    size = min(MAX_FOLD_USERS, int(FOLD_SHARE * len(eligible)))
    validation, rest = np.split(eligible, [min(MAX_VALIDATION_USERS, size)])
    weights = np.minimum(data.activity[rest], INFORMATIVE_ACTIVITY) ** 3
    rest = rest[np.argsort(rng.exponential(size=len(rest)) / weights)]
    similarity, rest = np.split(rest, [min(MAX_SIMILARITY_USERS, size)])
    # A user without friends has two episodes, and one with friends five.
    counts = np.cumsum(np.where(row_sizes(data.friends)[rest] > 0, 5, 2))
    # Each fold costs a new index, so large data has larger folds.
    largest = max(size, int(FOLD_SHARE / 4 * len(eligible)))
    folds: list[Array] = []
    for done in range(rounds):
        if users := int(np.searchsorted(counts, episodes - done * counts[-1], side="right")):
            folds += np.array_split(rng.permutation(rest[:users]), -(-users // largest))
    return UserFolds(validation, similarity, folds)


@dataclass(frozen=True, eq=False)
class EpisodeSource:
    data: Dataset
    words: Sparse
    dim: int

    def index_without(self, users: Array, rng: np.random.Generator) -> FeatureIndex:
        others = self.data.restricted_to(without_rows(self.data.interactions, users))
        return FeatureIndex.of(replace(others, friends=unfriend(self.data.friends, users)), self.words, self.dim, rng)

    def episodes(self, users: Array, index: FeatureIndex, rng: np.random.Generator) -> Iterator[Episode]:
        for user in users.tolist():
            friends = row(self.data.friends, user)
            friends, activity = friends[index.users.activity[friends] > 0], int(self.data.activity[user])
            for scenario, friend_count, item_count in _query_sizes(len(friends), activity, rng):
                history, relevant = np.split(self._chronological_items(user, rng), [min(item_count, activity - 1)])
                history = union(history[index.items.popularity[history] > 0])
                yield Episode(scenario, RankerQuery(union(rng.permutation(friends)[:friend_count]), history), relevant)

    def _chronological_items(self, user: int, rng: np.random.Generator) -> Array:
        """Items with equal times are shuffled, and so are those without a time, which come last."""
        matrix, times = self.data.interactions, self.data.times
        entries = rng.permutation(np.arange(matrix.indptr[user], matrix.indptr[user + 1]))
        if times is not None:
            entries = entries[times.values[entries].argsort(kind="stable")]
        return np.asarray(matrix.indices[entries])


def _query_sizes(friends: int, items: int, rng: np.random.Generator) -> Iterator[tuple[int, int, int]]:
    """Yield each of a user's scenarios, with the numbers of friends and of items that its query names."""

    def one_of(*choices: int) -> int:
        return choices[rng.integers(len(choices))]

    yield FEW_ITEMS, 0, one_of(1, 3, 3, 5)
    yield LONG_HISTORY, one_of(0, *[friends] * 4), max(1, int(items * rng.uniform(0.5, 0.9)))
    if friends:
        yield ONE_FRIEND, 1, 0
        yield (FEW_FRIENDS, 3, 0) if friends > 3 and rng.random() < 1 / 3 else (ALL_FRIENDS, friends, 0)
        yield FRIENDS_AND_ITEMS, one_of(1, 3, *[friends] * 4), one_of(1, 3, 3, 5)
