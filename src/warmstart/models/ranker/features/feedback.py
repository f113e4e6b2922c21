"""The features that follow from types and dislikes, and the fixed penalty on items that are like a disliked one."""

import numpy as np

from warmstart.arrays import Array
from warmstart.caching import cached_property
from warmstart.kernels.scoring import inverse_norms, project
from warmstart.kernels.user_knn import MAX_USER_ITEMS
from warmstart.models.ranker.candidates.user_knn import NeighbourScores
from warmstart.models.ranker.index.feature_index import GAINS, SUMS, FeatureIndex
from warmstart.models.ranker.index.svd import column_weights
from warmstart.models.ranker.scaling import Features
from warmstart.models.ranker.vectors import EPSILON, from_bfloat16, inverse_roots, mean_or_zero, top_k, unit_rows
from warmstart.online.live.adjacency import SparseAccumulator
from warmstart.online.live.query import LiveQuery
from warmstart.online.support import MIN_COOCCURRENCE, MIN_SUPPORT_HISTORY

PENALTY = 1.5
"""The item most like a disliked one loses up to this much of its log odds."""
MAX_DISLIKES, MAX_DISLIKE_USERS = 20, 150
# A similarity is taken relative to the disliked item's highest, or to this where that is lower.
LEAST_PEAK = 0.15
WORD_SHARE = 0.5


class DislikePenalty:
    """Two items are alike by how far more users have both than chance would give, or by their words."""

    def __init__(self, index: FeatureIndex, query: LiveQuery) -> None:
        self._index, self._user, self.items = index, query.user, query.dislikes
        if len(self.items):
            chosen = np.argsort(query.dislike_weights, kind="stable")[-MAX_DISLIKES:]
            self.items, self._weights = query.dislikes[chosen], query.dislike_weights[chosen].clip(max=2)

    def __call__(self, items: Array) -> Array | float:
        if not len(self.items):
            return 0.0
        return np.asarray(PENALTY * np.maximum(self._overlaps[items], self._word_matches(items)))

    @cached_property
    def _overlaps(self) -> Array:
        index, penalties = self._index, np.zeros(self._index.shape[1], np.float32)
        for item, weight in zip(self.items.tolist(), self._weights.tolist(), strict=True):
            users = index.likes.by_item.row(item)[-MAX_DISLIKE_USERS:]
            users = users[users != self._user]
            found = index.likes.by_user.scatter_add(users, np.ones((len(users), 1), np.float32), MAX_USER_ITEMS)
            counts, others = found.channel(0), index.popularity[found.columns]
            cosines = (counts / max(1, len(users)) - others / index.active_count) * np.sqrt(
                index.popularity[item] / others
            )
            cosines *= (counts >= MIN_COOCCURRENCE) * counts / (counts + 2) * (found.columns != item)
            relative = weight * cosines / cosines.max(initial=LEAST_PEAK)
            penalties[found.columns] = np.maximum(penalties[found.columns], relative)
        return penalties

    def _word_matches(self, items: Array) -> Array | float:
        if not (content := self._index.content).of_item.width:
            return 0.0
        return np.asarray(WORD_SHARE * (self._weights[:, None] * content.cosines(items, self.items)).max(axis=0))


def type_features(knn: NeighbourScores, means: Array, vectors: Array) -> Features:
    """`means` and `vectors` are those of the candidates."""
    index, history = knn.index, knn.neighbourhood.history
    of_history = index.channels.of_code[history.types]
    members = np.vstack([of_history == np.arange(len(index.channels))[:, None], index.channels.weights[of_history]])
    sums = (members * column_weights(index.popularity[history.items])) @ from_bfloat16(
        knn.neighbourhood.history_vectors
    )
    cosines = _cosines(vectors, sums.astype(np.float32))
    features: Features = {"types.mean_weight": means[GAINS], "types.weighted_cosine": cosines[-1]}
    for channel, shares in enumerate(means[len(SUMS) :]):
        features[f"types.share_{channel}"], features[f"types.cosine_{channel}"] = shares, cosines[channel]
        features[f"types.query_share_{channel}"] = float(members[channel].sum()) / (len(history.items) + 1)
    return features


def dislike_features(knn: NeighbourScores, disliked: Array, items: Array, vectors: Array) -> Features:
    index, query = knn.index, knn.query
    # The vector of an item that few people have would point at their other items.
    own = unit_rows(from_bfloat16(index.plain.items(disliked[index.popularity[disliked] >= MIN_SUPPORT_HISTORY])))
    cosines, count = _cosines(vectors, np.vstack([own.sum(axis=0), own])), float(query.dislike_weights.sum())
    weights = knn.weights_of("base.similarity", "base.similarity_pow4")
    by_neighbours = index.dislikes.by_user.scatter_add(knn.neighbourhood.users, weights, MAX_USER_ITEMS).at(items)
    liked, by_dislikers = (each.at(items)[0] for each in _of_dislikers(index, query.user, disliked))
    return {
        "dislikes.rate": index.dislike_rates(items),
        "dislikes.count": index.dislikes.by_item.sizes[items] / (index.active_count + 1),
        "dislikes.neighbours": by_neighbours[0],
        "dislikes.near_neighbours": by_neighbours[1],
        "dislikes.query_count": count,
        "dislikes.query_share": count / (count + len(query.history.items) + 1),
        "dislikes.query_rate": mean_or_zero(index.dislike_rates(disliked)),
        "dislikes.history_rate": mean_or_zero(index.dislike_rates(query.history.items)),
        "dislikes.cosine": cosines[0],
        "dislikes.max_cosine": cosines[1:].max(axis=0, initial=0),
        "dislikes.dislikers_like": liked,
        "dislikes.dislikers_like_lift": liked * index.active_count / (index.popularity[items] + 1),
        "dislikes.dislikers_dislike": by_dislikers,
        "dislikes.dislikers_rate": by_dislikers / (by_dislikers + liked + 0.01),
    }


def _cosines(vectors: Array, directions: Array) -> Array:
    rows = np.arange(len(vectors), dtype=np.int32)
    return np.asarray(project(vectors, rows, unit_rows(directions)) * inverse_norms(vectors))


def _of_dislikers(index: FeatureIndex, user: int, disliked: Array) -> list[SparseAccumulator]:
    """These are the likes and the dislikes of the users who share the query's dislikes."""
    lists = index.dislikes.by_item
    shared = disliked[lists.sizes[disliked] >= MIN_SUPPORT_HISTORY]
    found = lists.scatter_add(shared, column_weights(lists.sizes[shared])[:, None], MAX_DISLIKE_USERS)
    weights = found.channel(0) ** 2 * inverse_roots(index.activity[found.columns]) * (found.columns != user)
    best = top_k(weights, MAX_DISLIKE_USERS)
    users, shares = found.columns[best], (weights[best] / (weights[best].sum() + EPSILON))[:, None]
    return [each.by_user.scatter_add(users, shares, MAX_USER_ITEMS) for each in (index.likes, index.dislikes)]
