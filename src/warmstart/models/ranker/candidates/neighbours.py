"""A query's neighbours are its friends, and the users who share its items, its friends, or its friends' items."""

from typing import NamedTuple

import numpy as np

from warmstart.arrays import Array
from warmstart.kernels import latent, user_knn
from warmstart.kernels.strips import LANES
from warmstart.models.ranker.index.feature_index import FeatureIndex
from warmstart.models.ranker.index.svd import column_weights
from warmstart.models.ranker.vectors import top_k
from warmstart.online.live.adjacency import NO_DECAY, SparseAccumulator
from warmstart.online.live.query import History, LiveQuery
from warmstart.online.support import MIN_SUPPORT_FRIENDS

MAX_FRIENDS, MAX_HISTORY = 300, 500
SLOW = 16.0
"""Evidence about one person is sparse, so it decays over this many of the site's half-lives."""
_PLACES = np.arange(max(MAX_FRIENDS, MAX_HISTORY), dtype=np.int32)


class Neighbourhood(NamedTuple):
    """The neighbours are `users`, and the rows of `traits` say how like the query each one is.

    Attributes:
        friends: These are the query's friends after the cap, as `history` is its history.
        recency: Each item of the history has a weight, which is 1 for the latest.
        common_items: Channels over all users sum (popularity + 1) ** -p for p = 0, 0.5 and 1, then two by recency.
            Three more are over the user's activity: a random walk's step, the cosine and its square. Buckets follow.
        vectors: The history, the friends and the latest items each have a unit vector in the SVD of the interactions.
        joint_vectors: The rows are the history, the friends as columns, the friends as users, the first two summed,
            and the neighbours.
    """

    friends: Array
    history: History
    recency: Array
    common_items: SparseAccumulator
    history_vectors: Array
    vectors: Array
    joint_vectors: Array
    users: Array
    traits: Array


def find_neighbours(index: FeatureIndex, query: LiveQuery, count: int, scratch: tuple[Array, ...]) -> Neighbourhood:
    """The first of the kernel's `scratch` arrays becomes the slots of `common_items`."""
    degree, friends, history, is_ordered = index.ties.sizes, query.friends, query.history, "sequence" in index.parts
    if len(friends) > MAX_FRIENDS:
        friends = friends[top_k(-degree[friends], MAX_FRIENDS)]
    if is_ordered:
        history = history.take(slice(-MAX_HISTORY, None))
    elif len(history.items) > 1:
        rarest = np.lexsort((index.item_hashes[history.items], index.popularity[history.items]))
        history = history.take(rarest[:MAX_HISTORY])
    items, recency = history.items, history.recency() if is_ordered else np.zeros(len(history.items), np.float32)

    lists = index.likes.by_user.arrays, index.likes.by_item.arrays, index.ties.arrays
    lives = (np.inf,) * 4 + (SLOW / 4,) + (np.inf,) * (LANES - 5) * bool(len(index.audiences))
    decay = index.trend.decay(lives) if is_ordered else NO_DECAY
    limits = np.array([query.user, count, is_ordered, MIN_SUPPORT_FRIENDS])
    users, traits, strengths, sharers, shared = user_knn.find_neighbours(
        lists, (friends, items, recency), index.is_private, tuple(decay), scratch, limits
    )

    plain, joint = index.plain, index.joint
    own, fold_in = plain.items(items), column_weights(index.popularity[items])
    vectors = np.zeros((3, plain.users.shape[1]), np.float32)
    joint_vectors = np.zeros((5, joint.users.shape[1]), np.float32)
    in_joint = own if joint is plain else joint.items(items), joint.friends(friends), joint.users, joint.users
    of_people = column_weights(degree[friends]), strengths, np.square(traits[user_knn.SIMILARITY])
    latent.query_vectors(
        (own, plain.users, own, *in_joint),
        (_PLACES, friends, _PLACES, _PLACES, _PLACES, friends, users),
        (fold_in, strengths, fold_in * recency, fold_in, *of_people),
        vectors,
        joint_vectors,
    )
    common_items = SparseAccumulator(sharers, scratch[0], shared)
    return Neighbourhood(friends, history, recency, common_items, own, vectors, joint_vectors, users, traits)
