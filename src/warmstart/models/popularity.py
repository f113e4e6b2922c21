import numpy as np

from warmstart.arrays import Array
from warmstart.data.batch import QueryBatch
from warmstart.models.counting import CountingModel


class Popularity(CountingModel):
    """The items that the most users have; the same list for everyone."""

    uses = ()

    def score(self, queries: QueryBatch) -> Array:
        return np.tile(self._data.popularity, (len(queries), 1))
