from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from warmstart.arrays import Array, Sparse, inverse, row_means, row_numbers
from warmstart.models.ranker.index.svd import LatentFactors
from warmstart.models.ranker.index.users import UserFeatures, adoption_rates
from warmstart.models.ranker.sparse import OrderedCSR
from warmstart.models.ranker.stored import Stored

# An unknown rating or time has this percentile.
MEDIAN = 0.5


@dataclass(frozen=True, eq=False)
class ItemFeatures(Stored):
    """These follow from an item's users and words, so items added after the fit get theirs from the same code.

    Attributes:
        user_items: Each user's items are ordered by falling popularity, and their values are rating percentiles.
        friend_adoption_rate: This is the chance that a friend of someone who has the item has it too.
        user_activity: This is the mean of log(1 + activity) over the item's users, as `user_degree` is for degree.
        light_user_popularity: A user counts 1 / (activity + 3), and in `social_popularity` degree / (activity + 10).
        time_percentile: This is the mean over its interactions, from 0 for the data's first to 1 for the last.
    """

    user_items: OrderedCSR
    item_users: OrderedCSR
    words: OrderedCSR
    factors: LatentFactors
    joint_factors: LatentFactors
    friend_adoption_rate: Array
    user_activity: Array
    user_degree: Array
    light_user_popularity: Array
    social_popularity: Array
    rating_percentile: Array
    time_percentile: Array

    @classmethod
    def of(cls, pairs: Sparse, users: UserFeatures, words: Sparse, ratings: Array | None, times: Array | None) -> Self:
        """`pairs` is users by items. `ratings` and `times` have a percentile for each of its entries."""
        by_item = pairs.T.tocsr()
        item_users = OrderedCSR.of(by_item, users.sampling_order)
        popularity, activity, degree = item_users.sizes(), users.activity, users.degree

        def shrunk_mean(items: Array, values: Array | None, prior: float, shrinkage: float) -> Array:
            sums = prior * popularity if values is None else np.bincount(items, values, len(popularity))
            return ((sums + prior * shrinkage) / (popularity + shrinkage)).astype(np.float32)

        return cls(
            user_items=OrderedCSR.of(pairs, -popularity, np.full(pairs.nnz, MEDIAN) if ratings is None else ratings),
            item_users=item_users,
            words=OrderedCSR.of(words),
            factors=users.svd.fold_in(pairs, activity),
            joint_factors=users.joint_svd.fold_in(pairs, activity),
            friend_adoption_rate=shrunk_mean(row_numbers(by_item), adoption_rates(item_users, users.ties), 0, 2),
            user_activity=row_means(by_item, np.log1p(activity)),
            user_degree=row_means(by_item, np.log1p(degree)),
            light_user_popularity=by_item @ (1 / (activity + 3)) / users.active_count,
            social_popularity=by_item @ (degree / (activity + 10)) / (degree.sum() + 1),
            rating_percentile=shrunk_mean(pairs.indices, ratings, MEDIAN, 2),
            time_percentile=shrunk_mean(pairs.indices, times, MEDIAN, 0.1),
        )

    @cached_property
    def popularity(self) -> Array:
        return self.item_users.sizes()

    @cached_property
    def inv_sqrt_popularity(self) -> Array:
        return inverse(self.popularity + 1, 0.5)
