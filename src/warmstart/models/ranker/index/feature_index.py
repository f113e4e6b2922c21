from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import scipy.linalg

from warmstart.arrays import Array, Sparse, inverse, row_numbers, scale_rows
from warmstart.data.dataset import Dataset
from warmstart.data.views import PairValues
from warmstart.models.ranker.index.feedback import type_weights
from warmstart.models.ranker.index.items import MEDIAN, ItemFeatures
from warmstart.models.ranker.index.users import UserFeatures
from warmstart.models.ranker.sparse import SparseAccumulator
from warmstart.models.ranker.stored import HALF, Stored, round_to_half

# EASE is dense, so it covers only the most popular items. Its L2 is a constant plus a share of the item's own count.
EASE_ITEMS, EASE_L2, EASE_OWN_L2 = 1500, 15.0, 0.5


@dataclass(frozen=True, eq=False)
class FeatureIndex(Stored):
    """Every feature is computed from this. It is built from one dataset, and knows nothing outside it.

    Attributes:
        popular: The items that have users are listed with the most popular first.
        ease: EASE's weights between the first of `popular` are followed by a row and a column of zeros for the rest.
        word_frequency: This is the share of the interactions whose item has the word.
        word_log_lift: This is the log of the mean popularity of the word's items over that of all items.
    """

    users: UserFeatures
    items: ItemFeatures
    popular: Array
    ease: Array = field(metadata=HALF)
    word_frequency: Array
    word_log_lift: Array

    @classmethod
    def of(cls, data: Dataset, words: Sparse, dim: int, rng: np.random.Generator) -> Self:
        users, warm = UserFeatures.of(data, dim, rng), data.popularity > 0
        ratings = percentiles(data.weights, row_numbers(data.interactions))
        if (weights := type_weights(data)) is not None:
            ratings = weights * (MEDIAN if ratings is None else ratings)
        times = percentiles(data.times, np.zeros(data.interactions.nnz, np.int32))
        # Equal counts are ordered at random, since IDs often follow first appearance.
        popular = np.lexsort((rng.random(len(warm)), -data.popularity))[: warm.sum()].astype(np.int32)
        word_counts, mean_popularity = words.T @ data.popularity, data.popularity[warm].mean()
        return cls(
            users=users,
            items=ItemFeatures.of(data.interactions, users, words, ratings, times),
            popular=popular,
            ease=_ease(data.interactions[:, popular[:EASE_ITEMS]], users.inv_sqrt_activity),
            word_frequency=(word_counts + 1) / np.float32(data.interactions.nnz + 1),
            word_log_lift=np.log((word_counts / mean_popularity + 5) / (words.T @ warm.astype(np.float32) + 5)),
        )

    @cached_property
    def ease_rows(self) -> Array:
        covered = len(self.ease) - 1
        rows = np.full(len(self.items.popularity), covered, np.int32)
        rows[self.popular[:covered]] = np.arange(covered)
        return rows

    @cached_property
    def sparse_word_log_lift(self) -> SparseAccumulator:
        words = np.arange(len(self.word_log_lift), dtype=np.int32)
        return SparseAccumulator.of(words, self.word_log_lift[:, None], len(words))


def percentiles(numbers: PairValues | None, groups: Array) -> Array | None:
    """Rank each value within its group, from 0 to 1, so that no scale matters. An unknown value gets the median."""
    if numbers is None:
        return None
    known = ~np.isnan(numbers.values)
    levels = np.unique(numbers.values[known], return_inverse=True)[1]
    owners = groups[known].astype(np.int64)
    keys = owners * (len(levels) + 1) + levels
    ordered, sizes = np.sort(keys), np.bincount(owners)
    midranks = (np.searchsorted(ordered, keys) + np.searchsorted(ordered, keys, side="right")) / 2
    result = np.full(len(known), MEDIAN, np.float32)
    result[known] = (midranks - (np.cumsum(sizes) - sizes)[owners]) / sizes[owners]
    return result


def _ease(interactions: Sparse, user_weights: Array) -> Array:
    gram = (interactions.T @ scale_rows(interactions, user_weights)).toarray()
    np.fill_diagonal(gram, (1 + EASE_OWN_L2) * gram.diagonal() + EASE_L2)
    precision = scipy.linalg.inv(gram, overwrite_a=True, check_finite=False)
    weights = -precision * inverse(precision.diagonal())
    np.fill_diagonal(weights, 0)
    return round_to_half(np.pad(weights, (0, 1)))
