"""A query's neighbours are its friends, and the users who share its items, its friends, or its friends' items."""

from typing import NamedTuple

import numpy as np

from warmstart.arrays import Array
from warmstart.models.ranker.index.feature_index import FeatureIndex
from warmstart.models.ranker.index.svd import column_weights
from warmstart.models.ranker.vectors import column_stack, inverse_roots, max_normalised, top_k, union, unit_rows
from warmstart.online.live.adjacency import SparseAccumulator
from warmstart.online.live.query import History, LiveQuery
from warmstart.online.support import MIN_SUPPORT_FRIENDS

# These bound a query's work, whoever it names.
MAX_FRIENDS, MAX_HISTORY, MAX_USER_ITEMS = 300, 500, 300
MAX_ITEM_STEPS, MAX_SOCIAL_STEPS = 30_000, 20_000
MAX_FRIEND_ITEMS, MAX_FRIEND_ITEM_USERS = 60, 150
SLOW = 16.0
"""Evidence about one person is sparse, so it decays over this many of the site's half-lives."""


class Neighbourhood(NamedTuple):
    """The neighbours are `users`, and the five fields after that say how like the query each one is.

    Attributes:
        friends: These are the query's friends after the cap, as `history` is its history.
        recency: Each item of the history has a weight, which is 1 for the latest.
        common_items: Channels over all users sum (popularity + 1) ** -p for p = 0, 0.5 and 1, then two by recency.
        vectors: The history, the friends and the latest items each have a unit vector in the SVD of the interactions.
        joint_vectors: The rows are the history, the friends as columns, the friends as users, and the first two summed.
    """

    query: LiveQuery
    friends: Array
    history: History
    recency: Array
    common_items: SparseAccumulator
    history_vectors: Array
    vectors: Array
    joint_vectors: Array
    users: Array
    is_friend: Array
    item_cosine: Array
    recent_cosine: Array
    tie_cosine: Array
    friend_item_similarity: Array

    @property
    def similarity(self) -> Array:
        social = 0.7 * self.is_friend + 0.5 * max_normalised(self.tie_cosine) + 0.2 * self.friend_item_similarity
        return max_normalised(np.float32(0.05) + max_normalised(self.item_cosine) + social)


def find_neighbours(index: FeatureIndex, query: LiveQuery, count: int) -> Neighbourhood:
    activity, degree, is_ordered = index.activity, index.ties.sizes, "sequence" in index.parts
    friends, history = query.friends[top_k(-degree[query.friends], MAX_FRIENDS)], query.history
    if is_ordered:
        history = history.take(slice(-MAX_HISTORY, None))
    else:
        history = history.take(
            np.lexsort((index.item_hashes[history.items], index.popularity[history.items]))[:MAX_HISTORY]
        )
    items, recency = history.items, history.recency() if is_ordered else np.zeros(len(history.items), np.float32)

    item_weights, friend_weights = inverse_roots(index.popularity[items]), inverse_roots(degree[friends])
    item_cap, friend_cap = max(100, MAX_ITEM_STEPS // (len(items) + 1)), MAX_SOCIAL_STEPS // (len(friends) + 1)
    weights = column_stack(len(items), (1, item_weights, item_weights**2, *[item_weights * recency] * 2))
    decay = index.trend.decay((np.inf,) * 4 + (SLOW / 4,))
    common_items = index.likes.by_item.scatter_add(items, weights, item_cap, decay=decay)
    common_friends = index.ties.scatter_add(friends, column_stack(len(friends), (1, friend_weights)), friend_cap)
    common_friends.clear(common_friends.columns[index.is_private[common_friends.columns]])
    # A tie is stronger the more of the query's other friends it shares (embeddedness).
    strength = np.sqrt(friend_weights * (1 + common_friends.at(friends)[0]))
    friend_items = _friend_item_overlaps(index, friends, strength * inverse_roots(activity[friends]))
    for overlaps in (common_items, common_friends, friend_items) * (query.user >= 0):
        overlaps.clear(query.user)

    def nearest(overlaps: SparseAccumulator, values: Array, sizes: Array, wanted: int) -> Array:
        best = top_k(values := values * inverse_roots(sizes[overlaps.columns]), wanted)
        return overlaps.columns[best[values[best] > 0]]

    # Someone who has only items of the history has nothing to propose.
    has_more = activity[common_items.columns] > common_items.channel(0)
    recent = (common_items.channel(3) / 4 + common_items.channel(4)) * has_more
    users = union(
        friends,
        nearest(common_items, common_items.channel(1) * has_more, activity, count + count // 3),
        nearest(common_items, recent, activity, count // 2) if is_ordered else friends,
        nearest(common_friends, common_friends.channel(1), degree, count),
        nearest(friend_items, friend_items.channel(0), activity, count // 2),
    )
    users = users[activity[users] > 0]
    # Sums then come out the same, however the users who came after the fit were numbered.
    users = users[np.argsort(index.user_hashes[users])]

    fold_in, own, shared = column_weights(index.popularity[items]), index.plain.items(items), common_items.at(users)
    plain = fold_in @ own, strength @ index.plain.users[friends], (fold_in * recency) @ own
    of_items = plain[0] if index.joint is index.plain else fold_in @ index.joint.items(items)
    of_ties = column_weights(degree[friends]) @ index.joint.friends(friends)
    joint = of_items, of_ties, strength @ unit_rows(index.joint.users[friends]), of_items + of_ties
    scale, is_friend = inverse_roots(activity[users]), np.zeros(index.shape[0], np.float32)
    is_friend[friends] = 1
    return Neighbourhood(
        *(query, friends, history, recency, common_items, own, unit_rows(np.array(plain)), unit_rows(np.array(joint))),
        users=users,
        is_friend=is_friend[users],
        item_cosine=shared[1] * scale * _inverse_norm(item_weights),
        recent_cosine=(shared[3] / 4 + shared[4]) * scale * _inverse_norm(item_weights * recency),
        tie_cosine=common_friends.at(users)[1] * inverse_roots(degree[users]) * _inverse_norm(friend_weights),
        friend_item_similarity=max_normalised(friend_items.at(users)[0] * scale),
    )


def _inverse_norm(vector: Array) -> float:
    return 1 / (float(np.sqrt(vector @ vector)) + 1e-9)


def _friend_item_overlaps(index: FeatureIndex, friends: Array, weights: Array) -> SparseAccumulator:
    """Score the users by how many they have of the items that are most typical of these friends."""
    counts = index.likes.by_user.scatter_add(friends, weights[:, None], MAX_USER_ITEMS)
    popularity = index.popularity[counts.columns]
    # A rarer item would lead from a friend to one stranger.
    typical = counts.channel(0) * inverse_roots(popularity) * (popularity >= MIN_SUPPORT_FRIENDS)
    best = top_k(typical, MAX_FRIEND_ITEMS)
    shares = max_normalised(typical[best])[:, None]
    return index.likes.by_item.scatter_add(counts.columns[best], shares, MAX_FRIEND_ITEM_USERS)
