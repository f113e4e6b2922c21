"""User-kNN scores an item by the summed weights of the neighbours who have it, under several weighting schemes."""

import numpy as np

from warmstart.arrays import Array
from warmstart.caching import cached_property
from warmstart.kernels.scoring import project
from warmstart.kernels.walks import shared_items
from warmstart.models.ranker.candidates.neighbours import MAX_USER_ITEMS, SLOW, find_neighbours
from warmstart.models.ranker.index.feature_index import FeatureIndex
from warmstart.models.ranker.vectors import EPSILON, column_stack, inverse_roots, max_normalised, unit_rows
from warmstart.online.live.adjacency import SparseAccumulator
from warmstart.online.live.query import LiveQuery
from warmstart.online.live.transitions import transitions
from warmstart.online.support import MIN_COOCCURRENCE, MIN_REACH

MAX_SCORE_POOL, MAX_WITHHELD = 600, 60
# These schemes are also summed with each neighbour's item decayed by its age, over so many half-lives.
DECAYED = {
    "friends_normalised": (0.25, 2, SLOW),
    "similarity": (0.25, 2, SLOW),
    "common_friends_cosine": (2,),
    "recent_cosine": (2,),
}


class NeighbourScores:
    """This holds all that is computed once for a query. Any item's features follow from it."""

    def __init__(self, index: FeatureIndex, query: LiveQuery, neighbours: int) -> None:
        self.index, self.query, found = index, query, find_neighbours(index, query, neighbours)
        self.neighbourhood, similarity = found, found.similarity
        scale, is_friend = inverse_roots(index.activity[found.users]), found.is_friend
        schemes = {
            "base.friends": is_friend,
            "base.friends_normalised": is_friend * scale * np.sqrt(inverse_roots(index.ties.sizes[found.users])),
            "base.friends_similarity": is_friend * similarity,
            "base.item_cosine": found.item_cosine * scale,
            "base.common_friends_cosine": found.tie_cosine * scale,
            "base.friend_item_similarity": found.friend_item_similarity**2 * scale,
            "base.similarity": similarity * scale,
            "base.similarity_sq": similarity**2,
            "base.similarity_pow4": (similarity**2) ** 2,
            "base.similarity_sq_normalised": similarity**2 * scale,
            "base.uniform": np.ones(len(scale), np.float32),
        }
        if "sequence" in index.parts:
            schemes["sequence.recent_cosine"] = max_normalised(found.recent_cosine) ** 2 * scale
        lives = [np.inf] * len(schemes)
        for key, weights in list(schemes.items()) * ("trends" in index.parts):
            for life in DECAYED.get(name := key.partition(".")[2], ()):
                schemes[f"trends.{name}_{life:g}"] = weights
                lives.append(life)
        # The last schemes are multiplied by the strength of the neighbour's like.
        rated = (
            {"weights.friends": is_friend * scale, "weights.similarity": similarity**2}
            if "weights" in index.parts
            else {}
        )
        self.channels = {name: number for number, name in enumerate(schemes | rated)}
        self._weights = column_stack(len(found.users), (schemes | rated).values())
        self.weight_sums = self._weights.sum(axis=0) + EPSILON
        decay = index.trend.decay(lives + [np.inf] * len(rated))
        self.scores = index.likes.by_user.scatter_add(found.users, self._weights, MAX_USER_ITEMS, len(rated), decay)
        if not len(query.own.items):
            self.scores.clear(query.history.items)
        self.max_scores = np.ascontiguousarray(self.scores.sums.T).max(axis=1) + EPSILON
        centroid = similarity**2 @ unit_rows(index.joint.users[found.users])
        self.joint_vectors = np.vstack([found.joint_vectors, unit_rows(centroid[None])])

    def weights_of(self, *schemes: str) -> Array:
        """The neighbours' weights, which sum to one under each scheme."""
        channels = [self.channels[name] for name in schemes]
        return np.ascontiguousarray(self._weights[:, channels] / self.weight_sums[channels])

    @cached_property
    def transitions(self) -> SparseAccumulator:
        return transitions(self.index, self.query)

    @cached_property
    def shared_with_withheld(self) -> Array:
        """How often two people or more have each item with a withheld one, and with the latest of those."""
        index, whole = self.index, self.query.whole_history()
        places = np.flatnonzero(np.isin(whole.items, self.query.withheld.items))[-MAX_WITHHELD:]
        recency = whole.recency()
        weights = column_stack(len(places), (1 / (len(recency) + 1), recency[places] / (recency.sum() + 1)))
        limits = np.array([MIN_REACH, MAX_USER_ITEMS, self.query.user, MIN_COOCCURRENCE])
        lists = index.likes.by_item.arrays, index.likes.by_user.arrays
        return shared_items(*lists, index.shape[1], whole.items[places], weights, limits)

    @cached_property
    def max_latent_scores(self) -> Array:
        """These are the largest scores that the last two of `joint_vectors` give a popular item."""
        vectors = self.index.pool.vectors
        scores = project(vectors, np.arange(min(len(vectors), MAX_SCORE_POOL), dtype=np.int32), self.joint_vectors[-2:])
        return np.asarray(np.abs(scores).max(axis=1, initial=0) / max(1, self.index.active_count) ** 0.5 + EPSILON)
