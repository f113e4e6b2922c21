"""A profile is a query as one row over the items. Models that learn nothing per user score from it."""

import numpy as np

from warmstart.arrays import Array, Sparse, inverse, row_sizes, scale_rows
from warmstart.data.batch import QueryBatch
from warmstart.models.base import Config
from warmstart.models.options import FriendWeight


class ProfileConfig(Config):
    friend_weight: FriendWeight = 0.5


def friend_shares(queries: QueryBatch, weight: float) -> Sparse:
    """Return each friend's equal share of `weight`.

    These models are not social: for a user with stored items, only friends that the query adds get a share.
    """
    known = queries.users >= 0
    used = (scale_rows(queries.new_friends, known) + scale_rows(queries.friends, ~known)).sorted_indices()
    return scale_rows(used, weight * inverse(row_sizes(queries.friends)))


def profiles(queries: QueryBatch, friend_weight: float) -> Sparse:
    """Return each query's own items, plus `friend_weight` times the mean of its friends' rows."""
    # The rows are sorted, because sums must run in the same order whatever else is in the batch.
    return (queries.history + friend_shares(queries, friend_weight) @ queries.friend_history).sorted_indices()


def row_norms(rows: Sparse) -> Array:
    result: Array = np.sqrt(rows.multiply(rows).sum(axis=1))
    return result


def ranked_last(scores: Array, items: Array) -> Array:
    """Put `items` below all the others. A row of equal scores stays equal, which tells the caller to fall back."""
    scores[:, items] = scores.min(axis=1, keepdims=True) - np.ptp(scores, axis=1, keepdims=True)
    return scores
