import numpy as np

from warmstart.arrays import Array, row_sizes
from warmstart.data.batch import QueryBatch
from warmstart.models.classic.counting import CountingModel
from warmstart.models.new_items import NewItems, NewItemScorer


class Friends(CountingModel):
    """What your friends have, with ties broken by popularity."""

    uses = ("friends",)
    social = True

    def score(self, queries: QueryBatch) -> Array:
        """The whole part of a score is the number of friends who have the item."""
        popularity = self._data.popularity
        scores: Array = (queries.friends @ queries.friend_history).toarray() + popularity / (
            2 * popularity.max(initial=1)
        )
        return scores

    def scorer_with_new_items(self, new: NewItems) -> NewItemScorer:
        sizes = row_sizes(new.audiences)
        ties = np.minimum(sizes / (2 * self._data.popularity.max(initial=1)), 0.5)
        return lambda queries: (self.score(queries), (queries.friends @ new.of_friends(queries)).toarray() + ties)
