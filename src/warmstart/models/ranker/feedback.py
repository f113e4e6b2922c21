"""The features that follow from types and dislikes, and the fixed penalty on items that are like a disliked one."""

from functools import cached_property

import numpy as np

from warmstart.arrays import Array
from warmstart.kernels.scoring import project, weighted_row_sum
from warmstart.models.ranker.candidates.neighbours import MAX_USER_ITEMS, RankerQuery
from warmstart.models.ranker.candidates.user_knn import MAX_WORDS, NeighbourScores
from warmstart.models.ranker.index.added import AddedItemIndex
from warmstart.models.ranker.index.feature_index import FeatureIndex
from warmstart.models.ranker.index.feedback import FeedbackIndex
from warmstart.models.ranker.index.items import ItemFeatures
from warmstart.models.ranker.index.svd import column_weights
from warmstart.models.ranker.scaling import Features
from warmstart.models.ranker.sparse import EPSILON, OrderedCSR, SparseAccumulator, l2_normalised, top_k
from warmstart.online.support import MIN_COOCCURRENCE, MIN_SUPPORT_HISTORY

PENALTY = 1.5
"""The item most like a disliked one loses up to this much of its log odds."""
MAX_DISLIKES, MAX_DISLIKE_USERS = 20, 150
# A similarity is taken relative to the disliked item's highest, or to this where that is lower.
LEAST_PEAK = 0.15
WORD_SHARE = 0.5


class DislikePenalty:
    """Two items are alike by how far more users have both than chance would give, or by their words."""

    def __init__(self, index: FeatureIndex, query: RankerQuery) -> None:
        chosen = top_k(query.dislike_weights, MAX_DISLIKES)
        self._index, self._query = index, query
        self.items, self.weights = query.dislikes[chosen], query.dislike_weights[chosen].clip(max=2)

    def __call__(self, data: ItemFeatures, items: Array) -> Array | float:
        if not len(self.items):
            return 0.0
        shared = self._trained_overlaps if data is self._index.items else self._overlaps(data)
        return PENALTY * np.maximum(shared[items], self._word_matches(data.words, items))

    def of_words(self, words: OrderedCSR, items: Array) -> Array | float:
        return PENALTY * self._word_matches(words, items) if len(self.items) else 0.0

    @cached_property
    def _trained_overlaps(self) -> Array:
        return self._overlaps(self._index.items)

    def _overlaps(self, data: ItemFeatures) -> Array:
        trained, query, people = self._index.items, self._query, self._index.users.active_count
        absent, penalties = np.append(query.erased, query.user), np.zeros(len(data.popularity), np.float32)
        for item, weight in zip(self.items.tolist(), self.weights.tolist(), strict=True):
            users = trained.item_users.indices[trained.item_users.indptr[item] : trained.item_users.indptr[item + 1]]
            users = users[:MAX_DISLIKE_USERS][~np.isin(users[:MAX_DISLIKE_USERS], absent)]
            found = data.user_items.scatter_add(users, np.ones((len(users), 1), np.float32), MAX_USER_ITEMS)
            counts, others, own = found.channel(0), data.popularity[found.columns], trained.popularity[item]
            cosines = (counts / max(1, len(users)) - others / people) * np.sqrt(own / others)
            cosines *= (
                (counts >= MIN_COOCCURRENCE) * counts / (counts + 2) * ((found.columns != item) | (data is not trained))
            )
            relative = weight * cosines / cosines.max(initial=LEAST_PEAK)
            penalties[found.columns] = np.maximum(penalties[found.columns], relative)
        return penalties

    def _word_matches(self, words: OrderedCSR, items: Array) -> Array:
        """It is the largest share of a disliked item's words, weighted by their rarity, that an item has."""
        if not words.width:
            return np.zeros(len(items), np.float32)
        sums = words.gather_means(items, self._words, MAX_WORDS) * np.minimum(words.sizes()[items], MAX_WORDS)
        return np.asarray(WORD_SHARE * sums.max(axis=0))

    @cached_property
    def _words(self) -> SparseAccumulator:
        words = self._index.items.words.scatter_add(self.items, np.eye(len(self.items), dtype=np.float32), MAX_WORDS)
        words.sums[1:] *= np.maximum(-np.log(self._index.word_frequency[words.columns, None]), 0)
        words.sums[1:] *= self.weights / (words.sums.sum(axis=0) + EPSILON)
        return words


class FeedbackScores:
    """This holds what is computed once for a query. Any item's features follow from it."""

    def __init__(self, feedback: FeedbackIndex, knn: NeighbourScores) -> None:
        self._feedback, self._knn, self._query = feedback, knn, knn.neighbourhood.query
        self.penalty = DislikePenalty(knn.index, self._query)

    def features(self, items: Array, added: AddedItemIndex | None = None) -> Features:
        source = added or self._knn.index
        rows = items if added is None else np.full(len(items), -1)
        features: Features = {}
        if self._feedback.channels is not None:
            features |= self._types(source, items, rows)
        if self._feedback.learns_dislikes:
            features |= self._dislikes(source.items, items, rows)
        if self._feedback.learns_dislikes or len(self.penalty.items):
            features["dislikes.penalty"] = self.penalty(source.items, items)
        return features

    def _types(self, source: FeatureIndex | AddedItemIndex, items: Array, rows: Array) -> Features:
        feedback, index, history, factors = self._feedback, self._knn.index, self._query.history, source.items.factors
        assert feedback.channels is not None
        channels = feedback.channels.of_code[self._query.types if len(self._query.types) else np.full(len(history), -1)]
        members = np.vstack(
            [channels == np.arange(len(feedback.channels.weights))[:, None], feedback.channels.weights[channels]]
        )
        members = members.astype(np.float32)
        sums = (members * column_weights(index.items.popularity[history])) @ index.items.factors.vectors[history]
        cosines = project(factors.vectors, items, np.array([*map(l2_normalised, sums)])) * factors.inverse_norms[items]
        features: Features = {"types.mean_weight": feedback.mean_weight[rows], "types.weighted_cosine": cosines[-1]}
        ease_inputs = index.ease_rows[history], l2_normalised(members[-1])
        features["types.weighted_ease"] = weighted_row_sum(index.ease, *ease_inputs, source.ease_rows[items])
        for channel, shares in enumerate(feedback.type_shares):
            features[f"types.share_{channel}"], features[f"types.cosine_{channel}"] = shares[rows], cosines[channel]
            features[f"types.query_share_{channel}"] = float(members[channel].sum()) / (len(history) + 1)
        return features

    def _dislikes(self, data: ItemFeatures, items: Array, rows: Array) -> Features:
        feedback, trained, disliked = self._feedback, self._knn.index.items, self.penalty.items
        # The vector of an item that few people have would point at their other items.
        common = disliked[trained.popularity[disliked] >= MIN_SUPPORT_HISTORY]
        vectors = trained.factors.unit_vectors(common)
        directions = np.vstack([l2_normalised(vectors.sum(axis=0)), vectors])
        cosines = project(data.factors.vectors, items, directions) * data.factors.inverse_norms[items]
        likes, dislikes = self._of_dislikers
        by_neighbours, by_dislikers = self._neighbours_dislikes.at(rows), dislikes.at(rows)[0]
        liked = likes.at(rows)[0]
        count = float(self._query.dislike_weights.sum())
        return {
            "dislikes.rate": feedback.dislike_rate[rows],
            "dislikes.count": feedback.dislike_counts[rows] / self._knn.index.users.active_count,
            "dislikes.neighbours": by_neighbours[0],
            "dislikes.near_neighbours": by_neighbours[1],
            "dislikes.query_count": count,
            "dislikes.query_share": count / (count + len(self._query.history) + 1),
            "dislikes.query_rate": float(feedback.dislike_rate[disliked].sum()) / max(1, len(disliked)),
            "dislikes.history_rate": float(feedback.dislike_rate[self._query.history].sum())
            / max(1, len(self._query.history)),
            "dislikes.cosine": cosines[0],
            "dislikes.max_cosine": cosines[1:].max(axis=0, initial=0),
            "dislikes.dislikers_like": liked,
            "dislikes.dislikers_like_lift": liked * self._knn.index.users.active_count / (data.popularity[items] + 1),
            "dislikes.dislikers_dislike": by_dislikers,
            "dislikes.dislikers_rate": by_dislikers / (by_dislikers + liked + 0.01),
        }

    @cached_property
    def _neighbours_dislikes(self) -> SparseAccumulator:
        """Each item has its share of dislikers among the neighbours, under two weightings."""
        weights = self._knn.weights_of("similarity", "similarity_pow4")
        return _with_spare(
            self._feedback.user_dislikes.scatter_add(self._knn.neighbourhood.users, weights, MAX_USER_ITEMS)
        )

    @cached_property
    def _of_dislikers(self) -> tuple[SparseAccumulator, SparseAccumulator]:
        """These are the likes and the dislikes of the users who share the query's dislikes."""
        feedback, index, query = self._feedback, self._knn.index, self._query
        shared = self.penalty.items[feedback.dislike_counts[self.penalty.items] >= MIN_SUPPORT_HISTORY]
        found = feedback.dislikers.scatter_add(
            shared, column_weights(feedback.dislike_counts[shared])[:, None], MAX_DISLIKE_USERS
        )
        found.clear(np.append(query.erased, query.user) if query.user >= 0 else query.erased)
        weights = found.channel(0) ** 2 * index.users.inv_sqrt_activity[found.columns]
        best = top_k(weights, MAX_DISLIKE_USERS)
        users, shares = found.columns[best], (weights[best] / (weights[best].sum() + EPSILON))[:, None]
        likes, dislikes = (
            each.scatter_add(users, shares, MAX_USER_ITEMS) for each in (index.items.user_items, feedback.user_dislikes)
        )
        return _with_spare(likes), _with_spare(dislikes)


def _with_spare(sums: SparseAccumulator) -> SparseAccumulator:
    """Column -1 then stands for an item that came after the fit."""
    return sums._replace(slots=np.append(sums.slots, np.int32(0)))
