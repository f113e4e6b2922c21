"""ItemKNN and SLIM score by s = xW, where x is the query's profile and W is a sparse item-by-item matrix."""

from collections.abc import Mapping
from typing import Self

import numpy as np

from warmstart.arrays import Array, Arrays, Sparse, matrix_from_arrays, matrix_to_arrays, row_numbers
from warmstart.data.batch import QueryBatch
from warmstart.data.dataset import Dataset
from warmstart.models.base import Model
from warmstart.models.classic.profiles import ProfileConfig, profiles


class SparseLinearModel(Model):
    def __init__(self, weights: Sparse, config: ProfileConfig) -> None:
        self.weights = weights
        """Row i holds what having item i adds to each other item's score."""
        self._config = config

    def score(self, queries: QueryBatch) -> Array:
        scores: Array = (profiles(queries, self._config.friend_weight) @ self.weights).toarray()
        return scores

    def to_arrays_without(self, users: Array, items: Array) -> Arrays:
        weights = self.weights.copy()
        weights.data[np.isin(row_numbers(weights), items) | np.isin(weights.indices, items)] = 0
        weights.eliminate_zeros()
        return type(self)(weights, self._config).to_arrays()

    def to_arrays(self) -> Arrays:
        return matrix_to_arrays(self.weights) | {"values": self.weights.data}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], data: Dataset, config: ProfileConfig) -> Self:
        weights = matrix_from_arrays(arrays, len(data.items))
        weights.data = arrays["values"]
        return cls(weights, config)
