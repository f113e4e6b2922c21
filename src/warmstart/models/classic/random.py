from collections.abc import Mapping
from typing import Self

import numpy as np

from warmstart.arrays import Array, Arrays
from warmstart.data.batch import QueryBatch
from warmstart.data.dataset import Dataset
from warmstart.models.base import Config, Model
from warmstart.models.new_items import NewItems, NewItemScorer
from warmstart.training.run import Run


class Random(Model):
    """A random order, fixed by the seed and the query: the floor for any comparison."""

    uses = ()
    falls_back = False

    def __init__(self, seed: int, items: int) -> None:
        self._seed = seed
        self._items = items

    @classmethod
    def fit(cls, data: Dataset, config: Config, run: Run) -> Self:
        return cls(run.seed, len(data.items))

    def score(self, queries: QueryBatch) -> Array:
        return self._draw(queries, self._items)

    def scorer_with_new_items(self, new: NewItems) -> NewItemScorer:
        def score(queries: QueryBatch) -> tuple[Array, Array]:
            scores = self._draw(queries, self._items + new.audiences.shape[0])
            return scores[:, : self._items], scores[:, self._items :]

        return score

    def _draw(self, queries: QueryBatch, count: int) -> Array:
        return np.stack([queries.rng(row, self._seed).random(count, np.float32) for row in range(len(queries))])

    def to_arrays(self) -> Arrays:
        return {"seed": np.array([self._seed])}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], data: Dataset, config: Config) -> Self:
        return cls(int(arrays["seed"][0]), len(data.items))
