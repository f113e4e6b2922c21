from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from warmstart.arrays import Array, binary, inverse, row_means, row_sizes
from warmstart.data.dataset import Dataset
from warmstart.kernels.walks import friend_adoption_rates
from warmstart.models.ranker.index.svd import LatentFactors, TruncatedSVD
from warmstart.models.ranker.sparse import OrderedCSR
from warmstart.models.ranker.stored import Stored

MAX_ADOPTION_FRIENDS = 50


@dataclass(frozen=True, eq=False)
class UserFeatures(Stored):
    """Each field has a row for every user.

    Attributes:
        sampling_order: Every long row of users is cut in this one random order, so that two cut rows still overlap.
        ties: Friendships count in both directions, since a follower is evidence of a user's preferences too.
        svd: This decomposes the interactions alone, and `joint_svd` the interactions beside the ties.
        friend_factors: Naming a user as a friend adds their row to a query's joint vector.
        friend_adoption_rate: This is the mean share of a user's friends who have one of the user's items (homophily).
    """

    activity: Array
    sampling_order: Array
    ties: OrderedCSR
    svd: TruncatedSVD
    joint_svd: TruncatedSVD
    friend_factors: LatentFactors
    friend_adoption_rate: Array
    mean_log_popularity: Array

    @classmethod
    def of(cls, data: Dataset, dim: int, rng: np.random.Generator) -> Self:
        symmetric = binary(data.friends + data.friends.T)
        order = rng.permutation(len(data.users)).astype(np.int32)
        ties, item_users = OrderedCSR.of(symmetric, order), OrderedCSR.of(data.audiences)
        svd = TruncatedSVD.of([data.interactions], dim, rng)
        joint_svd = TruncatedSVD.of([data.interactions, symmetric], dim, rng) if symmetric.nnz else svd
        adoption_sums = np.bincount(item_users.indices, adoption_rates(item_users, ties), len(order))
        return cls(
            activity=data.activity.astype(np.float32),
            sampling_order=order,
            ties=ties,
            svd=svd,
            joint_svd=joint_svd,
            friend_factors=joint_svd.fold_in(symmetric, row_sizes(symmetric)),
            friend_adoption_rate=(adoption_sums / (data.activity + 2)).astype(np.float32),
            mean_log_popularity=row_means(data.interactions, np.log1p(data.popularity)),
        )

    @cached_property
    def degree(self) -> Array:
        return self.ties.sizes()

    @cached_property
    def inv_sqrt_activity(self) -> Array:
        return inverse(self.activity + 1, 0.5)

    @cached_property
    def inv_sqrt_degree(self) -> Array:
        return inverse(self.degree + 1, 0.5)

    @cached_property
    def active_count(self) -> int:
        return max(1, int(np.count_nonzero(self.activity)))


def adoption_rates(item_users: OrderedCSR, ties: OrderedCSR) -> Array:
    return friend_adoption_rates(item_users.indptr, item_users.indices, ties.indptr, ties.indices, MAX_ADOPTION_FRIENDS)
