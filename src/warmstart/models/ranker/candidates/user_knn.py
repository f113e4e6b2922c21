"""User-kNN scores an item by the summed weights of the neighbours who have it, under several weighting schemes."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from warmstart.arrays import Array
from warmstart.kernels.scoring import project
from warmstart.models.ranker import sparse
from warmstart.models.ranker.candidates.neighbours import Neighbourhood, sum_over_users
from warmstart.models.ranker.index.feature_index import FeatureIndex
from warmstart.models.ranker.index.items import ItemFeatures
from warmstart.models.ranker.sparse import EPSILON, SparseAccumulator, top_k

# This many schemes, the last ones, are multiplied by the percentile of the neighbour's rating of the item.
RATED_SCHEMES = 2
MAX_SCORE_POOL, MAX_EASE_INPUTS, MAX_WORDS = 600, 50, 50
# A word that the query has at its usual rate scores log(1 + 1 / WORD_SMOOTHING).
WORD_SMOOTHING = 0.3


class NeighbourScores:
    """This holds all that is computed once for a query. Any item's features follow from it."""

    def __init__(self, index: FeatureIndex, found: Neighbourhood, similarities: Array) -> None:
        """`similarities` has two rows over the neighbours. In the second, rare items count for more (IDF)."""
        self.index, self.neighbourhood, self.max_similarity = index, found, float(similarities[0].max(initial=0))
        similarity, idf_similarity = map(sparse.max_normalised, similarities)
        scale, is_friend = index.users.inv_sqrt_activity[found.users], found.features["base.is_friend"]
        schemes = {
            "friends": is_friend,
            "friends_normalised": is_friend * scale * np.sqrt(index.users.inv_sqrt_degree[found.users]),
            "friends_similarity": is_friend * similarity,
            "item_cosine": found.features["base.item_cosine"] * scale,
            "common_friends_cosine": found.features["ties.cosine"] * scale,
            "friend_item_similarity": found.features["base.friend_item_similarity_relative"] ** 2 * scale,
            "similarity": similarity * scale,
            "similarity_sq": similarity**2,
            "similarity_pow4": (similarity**2) ** 2,
            "idf_similarity": idf_similarity * scale,
            "idf_similarity_sq": idf_similarity**2 * scale,
            "uniform": 1.0,
            "rated_friends": is_friend * scale,
            "rated_similarity": similarity**2,
        }
        self.channels = {name: number for number, name in enumerate(schemes)}
        self._weights = sparse.column_stack(len(found.users), schemes.values())
        self.weight_sums = self._weights.sum(axis=0) + EPSILON
        self.scores = self.scores_of(index.items, found.query.updated_friends)
        self.scores.clear(found.query.history)
        self.max_scores = np.ascontiguousarray(self.scores.sums.T).max(axis=1) + EPSILON
        self.joint_vectors = np.vstack([found.joint_vectors, sparse.l2_normalised(similarity**2 @ found.user_vectors)])

    def scores_of(self, items: ItemFeatures, updated_friends: Sequence[tuple[int, Array]]) -> SparseAccumulator:
        return sum_over_users(items, updated_friends, self.neighbourhood.users, self._weights, RATED_SCHEMES)

    def weights_of(self, *schemes: str) -> Array:
        """The neighbours' weights, which sum to one under each scheme."""
        channels = [self.channels[name] for name in schemes]
        return np.ascontiguousarray(self._weights[:, channels] / self.weight_sums[channels])

    @cached_property
    def max_latent_scores(self) -> Array:
        """These are the largest scores that the last two of `joint_vectors` give a popular item."""
        items, pool = self.index.items, self.index.popular[:MAX_SCORE_POOL]
        scores = project(items.joint_factors.vectors, pool, self.joint_vectors[-2:]) / items.inv_sqrt_popularity[pool]
        return np.asarray(np.abs(scores).max(axis=1) / self.index.users.active_count**0.5 + EPSILON)

    @cached_property
    def ease_inputs(self) -> dict[str, tuple[Array, Array]]:
        """EASE is given the history, and the best items of two schemes. Each input is EASE's rows and their weights."""
        index, history = self.index, self.neighbourhood.history
        weights = np.full(len(history), (len(history) + 1) ** -0.5, np.float32)
        inputs = {"history": (index.ease_rows[history], weights)}
        slots = self.scores.slots[index.popular[: len(index.ease) - 1]]
        for name in ("friends_normalised", "similarity_pow4"):
            shares = self.scores.sums[slots, self.channels[name]] / self.weight_sums[self.channels[name]]
            best = top_k(shares, MAX_EASE_INPUTS).astype(np.int32)
            inputs[name] = best, shares[best]
        return inputs

    @cached_property
    def word_profiles(self) -> SparseAccumulator:
        """Each word has its smoothed log lift in the history, in the friends' items and in the neighbours' items."""
        index, history, scores = self.index, self.neighbourhood.history, self.scores
        weights = np.zeros((len(history) + len(scores.columns), 3), np.float32)
        weights[: len(history), 0] = 1 / (len(history) + 1)
        for channel, name in enumerate(("friends_normalised", "idf_similarity_sq"), start=1):
            values = scores.channel(self.channels[name])
            weights[len(history) :, channel] = values / (values.sum() + EPSILON)
        words = index.items.words.scatter_add(np.concatenate([history, scores.columns]), weights, MAX_WORDS)
        words.sums[1:] = np.log1p(words.sums[1:] / (WORD_SMOOTHING * index.word_frequency[words.columns, None]))
        return words
