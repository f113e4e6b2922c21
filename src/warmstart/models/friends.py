from warmstart.arrays import Array
from warmstart.data.batch import QueryBatch
from warmstart.models.counting import CountingModel


class Friends(CountingModel):
    """What your friends have, with ties broken by popularity."""

    uses = ("friends",)
    social = True

    def score(self, queries: QueryBatch) -> Array:
        """The whole part of a score is the number of friends who have the item."""
        popularity = self._data.popularity
        scores: Array = (queries.friends @ queries.friend_history).toarray() + popularity / (2 * popularity.max())
        return scores
