"""An episode is a cold-start query by a user whom the index has not seen. Their other items are its relevant ones."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from warmstart.arrays import NO_INDICES, Array, Sparse, row, row_sizes, without_rows
from warmstart.data.dataset import Dataset
from warmstart.data.splits import unfriend
from warmstart.models.ranker.candidates.neighbours import RankerQuery
from warmstart.models.ranker.index.feature_index import FeatureIndex
from warmstart.models.ranker.index.feedback import FeedbackIndex, type_weights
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
NAMED_DISLIKES = 0, 0, 1, 3, 3, 5


class Episode(NamedTuple):
    scenario: int
    query: RankerQuery
    relevant: Array
    gains: Array
    """Each relevant item has its type's weight, over the mean of the data's."""
    avoided: Array
    """The user dislikes these items too, which the query does not say."""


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
    feedback: FeedbackIndex

    def indexes_without(self, users: Array, rng: np.random.Generator) -> tuple[FeatureIndex, FeedbackIndex]:
        others = self.data.restricted_to(
            *(without_rows(each, users) for each in (self.data.interactions, self.data.low_rated))
        )
        index = FeatureIndex.of(replace(others, friends=unfriend(self.data.friends, users)), self.words, self.dim, rng)
        return index, replace(self.feedback, data=others)

    def episodes(self, users: Array, index: FeatureIndex, rng: np.random.Generator) -> Iterator[Episode]:
        data, items = self.data, self.data.interactions.indices
        gains = None if self.feedback.channels is None else type_weights(data)
        for user in users.tolist():
            friends = row(data.friends, user)
            friends, activity = friends[index.users.activity[friends] > 0], int(data.activity[user])
            for scenario, friend_count, item_count in _query_sizes(len(friends), activity, rng):
                named, hidden = np.split(self._chronological_entries(user, rng), [min(item_count, activity - 1)])
                named = np.sort(named[index.items.popularity[items[named]] > 0])
                query = RankerQuery(union(rng.permutation(friends)[:friend_count]), items[named])
                # Some queries only name their items, as a newcomer's does.
                if gains is not None and data.types is not None and (scenario == LONG_HISTORY or rng.random() < 0.5):
                    query = query._replace(types=data.types[named])
                query, avoided = self._with_dislikes(
                    query, user, len(named) / activity * (scenario == LONG_HISTORY), rng
                )
                own_gains = np.ones(len(hidden), np.float32) if gains is None else gains[hidden]
                yield Episode(scenario, query, items[hidden], own_gains, avoided)

    def _chronological_entries(self, user: int, rng: np.random.Generator) -> Array:
        """Items with equal times are shuffled, and so are those without a time, which come last."""
        matrix, times = self.data.interactions, self.data.times
        entries = rng.permutation(np.arange(matrix.indptr[user], matrix.indptr[user + 1]))
        return entries if times is None else entries[times.values[entries].argsort(kind="stable")]

    def _with_dislikes(
        self, query: RankerQuery, user: int, share: float, rng: np.random.Generator
    ) -> tuple[RankerQuery, Array]:
        """The query names this share of the user's dislikes, or else a few or none. The others are to be avoided."""
        dislikes = self.data.dislikes
        if not self.feedback.learns_dislikes or not len(own := np.arange(*dislikes.indptr[user : user + 2])):
            return query, NO_INDICES
        count = rng.binomial(len(own), share) if share else rng.choice(NAMED_DISLIKES)
        named, hidden = np.split(rng.permutation(own), [count])
        return query._replace(dislikes=dislikes.indices[named], dislike_weights=dislikes.data[named]), dislikes.indices[
            hidden
        ]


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
