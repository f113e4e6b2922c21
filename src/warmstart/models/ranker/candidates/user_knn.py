"""User-kNN scores an item by the summed weights of the neighbours who have it, under several weighting schemes."""

from contextlib import suppress
from functools import cache
from typing import NamedTuple

import numpy as np

from warmstart.arrays import NO_INDICES, Array, is_in
from warmstart.caching import cached_property
from warmstart.kernels import latent, walks
from warmstart.kernels import user_knn as kernels
from warmstart.kernels.user_knn import MAX_USER_ITEMS, SIMILARITY
from warmstart.models.ranker.candidates.neighbours import SLOW, find_neighbours
from warmstart.models.ranker.index.feature_index import FeatureIndex
from warmstart.models.ranker.vectors import EPSILON, column_stack
from warmstart.online.live.adjacency import SparseAccumulator
from warmstart.online.live.query import LiveQuery
from warmstart.online.live.transitions import transitions
from warmstart.online.support import MIN_COOCCURRENCE, MIN_REACH

MAX_SCORE_POOL, MAX_WITHHELD = 600, 60


class Scheme(NamedTuple):
    """A neighbour's weight is a power of one of their traits."""

    trait: int = SIMILARITY
    power: int = 0
    of_friends: bool = False
    by_activity: bool = False
    by_degree: bool = False


SCHEMES = {
    "base.friends": Scheme(of_friends=True),
    "base.friends_normalised": Scheme(of_friends=True, by_activity=True, by_degree=True),
    "base.friends_similarity": Scheme(SIMILARITY, 1, of_friends=True),
    "base.item_cosine": Scheme(kernels.ITEM_COSINE, 1, by_activity=True),
    "base.common_friends_cosine": Scheme(kernels.TIE_COSINE, 1, by_activity=True),
    "base.friend_item_similarity": Scheme(kernels.FRIEND_ITEMS, 2, by_activity=True),
    "base.similarity": Scheme(SIMILARITY, 1, by_activity=True),
    "base.similarity_sq": Scheme(SIMILARITY, 2),
    "base.similarity_pow4": Scheme(SIMILARITY, 4),
    "base.similarity_sq_normalised": Scheme(SIMILARITY, 2, by_activity=True),
    "base.uniform": Scheme(),
    "sequence.recent_cosine": Scheme(kernels.RECENT_COSINE, 2, by_activity=True),
}
# These schemes are also summed with each neighbour's item decayed by its age, over so many half-lives.
DECAYED = {
    "friends_normalised": (0.25, 2, SLOW),
    "similarity": (0.25, 2, SLOW),
    "common_friends_cosine": (2,),
    "recent_cosine": (2,),
}
# These are multiplied by the strength of the neighbour's like.
RATED = {"weights.friends": Scheme(of_friends=True, by_activity=True), "weights.similarity": Scheme(SIMILARITY, 2)}


class Channels(NamedTuple):
    numbers: dict[str, int]
    schemes: Array
    lives: tuple[float, ...]
    rated: tuple[int, int]
    """It is the range of the channels of `RATED`."""


@cache
def channels_of(parts: frozenset[str]) -> Channels:
    schemes = {key: (each, np.inf) for key, each in SCHEMES.items() if key.partition(".")[0] in {"base", *parts}}
    for key, (scheme, _) in list(schemes.items()) * ("trends" in parts):
        name = key.partition(".")[2]
        schemes |= {f"trends.{name}_{life:g}": (scheme, life) for life in DECAYED.get(name, ())}
    schemes |= (rated := {key: (scheme, np.inf) for key, scheme in RATED.items() if "weights" in parts})
    table, lives = zip(*schemes.values(), strict=True)
    numbers = {key: number for number, key in enumerate(schemes)}
    return Channels(numbers, np.array(table), lives, (len(schemes) - len(rated), len(schemes)))


class NeighbourScores:
    """This holds all that is computed once for a query. Any item's features follow from it."""

    def __init__(self, index: FeatureIndex, query: LiveQuery, neighbours: int) -> None:
        self._lent: list[SparseAccumulator] = []
        self.index, self.query, self._scratch = index, query, (scratch := _borrowed_scratch(index))
        self.neighbourhood = found = find_neighbours(index, query, neighbours, scratch[:-2])
        self.channels, schemes, lives, rated = channels_of(index.parts)
        self._weights, self.weight_sums = kernels.scheme_weights(
            found.users, found.traits, index.activity, index.ties.sizes, schemes
        )
        lists, decay, slots = index.likes.by_user.arrays, tuple(index.trend.decay(lives)), scratch[-1]
        items, sums = walks.scatter_add(lists, slots, found.users, self._weights, MAX_USER_ITEMS, rated, decay)
        self.scores = SparseAccumulator(items, slots, sums)
        self._lent += self.scores, found.common_items
        self.max_scores = kernels.peak_scores(sums, slots, NO_INDICES if len(query.own.items) else query.history.items)

    def __del__(self) -> None:
        """The slots go back as zeros, so nothing may read its sparse sums once this object is gone."""
        if self._lent:
            for used in self._lent:
                walks.release(used.slots, used.columns)
            self.index.spare_scratch.append(self._scratch)

    def weights_of(self, *schemes: str) -> Array:
        """The neighbours' weights, which sum to one under each scheme."""
        channels = [self.channels[name] for name in schemes]
        return np.ascontiguousarray(self._weights[:, channels] / self.weight_sums[channels])

    @cached_property
    def transitions(self) -> SparseAccumulator:
        self._lent.append(found := transitions(self.index, self.query, self._scratch[-2]))
        return found

    @cached_property
    def max_transitions(self) -> Array:
        return kernels.peak_scores(self.transitions.sums, self.transitions.slots, NO_INDICES)

    @cached_property
    def shared_with_withheld(self) -> Array:
        """How often two people or more have each item with a withheld one, and with the latest of those."""
        index, whole = self.index, self.query.whole_history()
        places = np.flatnonzero(is_in(whole.items, self.query.withheld.items))[-MAX_WITHHELD:]
        recency = whole.recency()
        weights = column_stack(len(places), (1 / (len(recency) + 1), recency[places] / (recency.sum() + 1)))
        limits = np.array([MIN_REACH, MAX_USER_ITEMS, self.query.user, MIN_COOCCURRENCE])
        lists = index.likes.by_item.arrays, index.likes.by_user.arrays
        return walks.shared_items(*lists, index.shape[1], whole.items[places], weights, limits)

    @cached_property
    def max_latent_scores(self) -> Array:
        """These are the largest scores that the last two of `joint_vectors` give a popular item."""
        _, vectors, scales = self.index.pool
        peaks = latent.peak_products(vectors[:MAX_SCORE_POOL], scales, self.neighbourhood.joint_vectors[-2:])
        return np.asarray(peaks / max(1, self.index.active_count) ** 0.5 + EPSILON)


def _borrowed_scratch(index: FeatureIndex) -> tuple[Array, ...]:
    """These are the arrays that `find_neighbours` needs, and two rows of slots for the items."""
    with suppress(IndexError):
        while True:
            if (len((scratch := index.spare_scratch.pop())[0]), len(scratch[-1])) == index.shape:
                return scratch
    of_users = (np.zeros(index.shape[0], kind) for kind in (np.int32, np.int32, np.int8, np.float32))
    return *of_users, *(np.zeros(index.shape[1], kind) for kind in (np.float32, np.int32, np.int32))
