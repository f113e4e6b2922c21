"""A query's neighbours are its friends, and the users who share its items, its friends, or its friends' items."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from warmstart.arrays import NO_INDICES, Array, from_sorted_rows
from warmstart.kernels.scoring import project
from warmstart.models.ranker import sparse
from warmstart.models.ranker.index.feature_index import FeatureIndex
from warmstart.models.ranker.index.items import MEDIAN, ItemFeatures
from warmstart.models.ranker.index.svd import column_weights
from warmstart.models.ranker.scaling import Features
from warmstart.models.ranker.sparse import EPSILON, OrderedCSR, SparseAccumulator, l2_normalised, max_normalised, top_k

# These bound a query's work, whoever it names.
MAX_FRIENDS, MAX_HISTORY, MAX_USER_ITEMS = 300, 500, 300
MAX_ITEM_STEPS, MAX_SOCIAL_STEPS = 30_000, 20_000
MAX_FRIEND_ITEMS, MAX_FRIEND_ITEM_USERS = 60, 150


class RankerQuery(NamedTuple):
    """As in a `QueryBatch`, every friend has items, and every item has users.

    Neither the `user` nor an `erased` user is a neighbour, and a `private` user is not reached through a friendship.
    Each of the `updated_friends` comes with items that replace their indexed ones. `types` follows `history`,
    or is empty.
    """

    friends: Array
    history: Array
    user: int = -1
    private: Array = NO_INDICES
    erased: Array = NO_INDICES
    updated_friends: Sequence[tuple[int, Array]] = ()
    types: Array = NO_INDICES
    dislikes: Array = NO_INDICES
    dislike_weights: Array = NO_INDICES


class Neighbourhood(NamedTuple):
    """The neighbours are `users`, which have `features` and unit vectors in the joint SVD.

    Attributes:
        friends: These are the query's friends after the cap, as `history` is its history.
        common_items: Three channels over all users sum (popularity + 1) ** -p for p = 0, 0.5 and 1.
        common_friends: The same three sums are taken over the common friends' degrees.
        vectors: The history and the friends each have a unit vector in the SVD of the interactions.
        joint_vectors: The rows are the history, the friends as columns, the friends as users, and the first two summed.
    """

    query: RankerQuery
    friends: Array
    history: Array
    common_items: SparseAccumulator
    common_friends: SparseAccumulator
    vectors: Array
    joint_vectors: Array
    users: Array
    user_vectors: Array
    features: Features


def find_neighbours(index: FeatureIndex, query: RankerQuery, count: int) -> Neighbourhood:
    user_data, item_data = index.users, index.items
    friends = query.friends[top_k(-user_data.degree[query.friends], MAX_FRIENDS)]
    history = query.history[top_k(-item_data.popularity[query.history], MAX_HISTORY)]
    excluded = np.append(query.erased, query.user) if query.user >= 0 else query.erased

    item_weights, friend_weights = item_data.inv_sqrt_popularity[history], user_data.inv_sqrt_degree[friends]
    item_cap, friend_cap = max(100, MAX_ITEM_STEPS // (len(history) + 1)), MAX_SOCIAL_STEPS // (len(friends) + 1)
    common_items = item_data.item_users.scatter_add(history, _powers(item_weights), item_cap)
    common_friends = user_data.ties.scatter_add(friends, _powers(friend_weights), friend_cap)
    common_items.clear(excluded)
    common_friends.clear(np.concatenate([excluded, query.private]))
    # A tie is stronger the more of the query's other friends it shares (embeddedness).
    strength = np.sqrt(friend_weights * (1 + common_friends.at(friends)[0]))
    friend_items = _friend_item_overlaps(item_data, query, friends, strength * user_data.inv_sqrt_activity[friends])
    friend_items.clear(excluded)

    def nearest(overlaps: SparseAccumulator, channel: int, user_weights: Array, wanted: int) -> Array:
        values = overlaps.channel(channel) * user_weights[overlaps.columns]
        best = top_k(values, wanted)
        return overlaps.columns[best[values[best] > 0]]

    users = sparse.union(
        friends,
        nearest(common_items, 1, user_data.inv_sqrt_activity, count + count // 3),
        nearest(common_friends, 1, user_data.inv_sqrt_degree, count),
        nearest(friend_items, 0, user_data.inv_sqrt_activity, count // 2),
    )
    users = users[user_data.activity[users] > 0]

    fold_in, joint_users = column_weights(item_data.popularity[history]), user_data.joint_svd.users
    plain = fold_in @ item_data.factors.vectors[history], strength @ user_data.svd.users.vectors[friends]
    of_items = fold_in @ item_data.joint_factors.vectors[history]
    of_ties = column_weights(user_data.degree[friends]) @ user_data.friend_factors.vectors[friends]
    joint = of_items, of_ties, strength @ joint_users.unit_vectors(friends), of_items + of_ties
    vectors, joint_vectors = (np.array([l2_normalised(vector) for vector in each]) for each in (plain, joint))
    evidence = common_items, common_friends, vectors, joint_vectors
    found = Neighbourhood(query, friends, history, *evidence, users, joint_users.unit_vectors(users), {})
    return found._replace(features=_neighbour_features(index, found, friend_items))


def sum_over_users(
    items: ItemFeatures, updated: Sequence[tuple[int, Array]], users: Array, weights: Array, valued: int = 0
) -> SparseAccumulator:
    """Add each user's weights to their items. The items of an `updated` user replace their indexed ones."""
    if not (updated := [pair for pair in updated if pair[0] in users]):
        return items.user_items.scatter_add(users, weights, MAX_USER_ITEMS, valued)
    order = np.argsort(users)
    changed = order[np.searchsorted(users[order], [user for user, _ in updated])]
    pairs = from_sorted_rows([own for _, own in updated], items.user_items.width)
    current = OrderedCSR.of(pairs, -items.popularity, np.full(pairs.nnz, MEDIAN))
    sums = current.scatter_add(np.arange(len(changed), dtype=np.int32), weights[changed], MAX_USER_ITEMS, valued)
    others = np.delete(np.arange(len(users)), changed)
    return items.user_items.scatter_add(users[others], weights[others], MAX_USER_ITEMS, valued).plus(sums)


def _powers(weights: Array) -> Array:
    return sparse.column_stack(len(weights), (1, weights, weights**2))


def _friend_item_overlaps(items: ItemFeatures, query: RankerQuery, friends: Array, weights: Array) -> SparseAccumulator:
    """Score the users by how many they have of the items that are most typical of these friends."""
    counts = sum_over_users(items, query.updated_friends, friends, weights[:, None])
    typical = counts.channel(0) * items.inv_sqrt_popularity[counts.columns]
    best = top_k(typical, MAX_FRIEND_ITEMS)
    shares = typical[best] / (typical[best].sum() + EPSILON)
    return items.item_users.scatter_add(counts.columns[best], shares[:, None], MAX_FRIEND_ITEM_USERS)


def _neighbour_features(index: FeatureIndex, found: Neighbourhood, friend_items: SparseAccumulator) -> Features:
    user_data, item_data, users, friends, history = index.users, index.items, found.users, found.friends, found.history
    items, ties = found.common_items.at(users), found.common_friends.at(users)
    activity, degree, scale = user_data.activity[users], user_data.degree[users], user_data.inv_sqrt_activity[users]
    is_friend = np.zeros(len(users), np.float32)
    is_friend[np.searchsorted(users, friends)] = 1
    item_cosine = items[1] * scale / (np.linalg.norm(item_data.inv_sqrt_popularity[history]) + EPSILON)
    friends_norm = np.linalg.norm(user_data.inv_sqrt_degree[friends]) + EPSILON
    tie_cosine = ties[1] * user_data.inv_sqrt_degree[users] / friends_norm
    friend_item_similarity = friend_items.at(users)[0] * scale
    item_relative, tie_relative = max_normalised(item_cosine), max_normalised(tie_cosine)

    centroid = l2_normalised((item_relative**2 + tie_relative**2 + is_friend) @ found.user_vectors)
    rows, factors = np.arange(len(users), dtype=np.int32), user_data.svd.users
    joint_cosines = project(found.user_vectors, rows, np.vstack([found.joint_vectors[:3], centroid]))
    cosines = project(factors.vectors, users, found.vectors) * factors.inverse_norms[users]
    return {
        "base.is_friend": is_friend,
        "base.common_items": items[0],
        "base.item_cosine": item_cosine,
        "base.item_cosine_relative": item_relative,
        "base.item_resource_allocation": items[2],
        "base.precision": items[0] / activity,
        "base.friend_item_similarity": friend_item_similarity,
        "base.friend_item_similarity_relative": max_normalised(friend_item_similarity),
        "base.activity": activity,
        "base.degree": degree,
        "base.query_friends": len(found.query.friends),
        "base.query_items": len(found.query.history),
        "base.history_popularity": sparse.mean_or_zero(np.log1p(item_data.popularity[history])),
        "base.friend_degree": sparse.mean_or_zero(np.log1p(user_data.degree[friends])),
        "base.friend_activity": sparse.mean_or_zero(np.log1p(user_data.activity[friends])),
        "ties.common_friends": ties[0],
        "ties.cosine": tie_cosine,
        "ties.cosine_relative": tie_relative,
        "ties.resource_allocation": ties[2],
        "ties.precision": ties[0] / (degree + 1),
        "ties.embeddedness": is_friend * (ties[0] + 1) / (len(friends) + 1),
        "latent.history": cosines[0],
        "latent.friends": cosines[1],
        "latent.joint_history": joint_cosines[0],
        "latent.joint_ties": joint_cosines[1],
        "latent.joint_friends": joint_cosines[2],
        "latent.joint_centroid": joint_cosines[3],
        "traits.friend_adoption_rate": user_data.friend_adoption_rate[users],
        "traits.mean_log_popularity": user_data.mean_log_popularity[users],
    }
