import numpy as np

from warmstart.arrays import Array, row_sizes
from warmstart.data.batch import QueryBatch
from warmstart.models.classic.memory_based import MemoryBasedModel
from warmstart.models.new_items import NewItems, NewItemScorer


class Popularity(MemoryBasedModel):
    """The items that the most users have; the same list for everyone."""

    uses = ()
    follows_trends = False

    def score(self, queries: QueryBatch) -> Array:
        return np.tile(self._data.popularity, (len(queries), 1))

    def scorer_with_new_items(self, new: NewItems) -> NewItemScorer:
        return lambda queries: (self.score(queries), np.tile(row_sizes(new.audiences), (len(queries), 1)))
