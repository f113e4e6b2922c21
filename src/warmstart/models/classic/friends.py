import numpy as np

from warmstart.arrays import Array, row_sizes
from warmstart.data.batch import QueryBatch
from warmstart.models.classic.memory_based import MemoryBasedModel
from warmstart.models.new_items import NewItems, NewItemScorer


class Friends(MemoryBasedModel):
    """What your friends have, with ties broken by popularity."""

    uses = ("friends",)
    social = True

    def score(self, queries: QueryBatch) -> Array:
        """The whole part of a score is the number of friends who have the item."""
        scores: Array = (queries.friends @ queries.friend_history).toarray() + self._tie_breaks(self._data.popularity)
        return scores

    def scorer_with_new_items(self, new: NewItems) -> NewItemScorer:
        ties = self._tie_breaks(row_sizes(new.audiences))
        return lambda queries: (self.score(queries), (queries.friends @ new.of_friends(queries)).toarray() + ties)

    def _tie_breaks(self, popularity: Array) -> Array:
        return np.asarray(np.minimum(popularity / (2 * self._data.popularity.max(initial=1)), 0.5))
