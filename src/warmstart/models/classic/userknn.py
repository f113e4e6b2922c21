"""UserKNN: s = wR, where w holds the cosines of the query's nearest users. They are found when it is asked."""

from collections.abc import Mapping
from typing import ClassVar, Self

import numpy as np

from warmstart.arrays import Array, Arrays
from warmstart.data.batch import QueryBatch
from warmstart.data.dataset import Dataset
from warmstart.models.base import Model
from warmstart.models.classic.profiles import RowConfig, lengths, profiles
from warmstart.models.options import Neighbours, Shrink
from warmstart.training.run import Run


class UserKNNConfig(RowConfig):
    search_space: ClassVar = {"neighbours": (20, 50, 100, 200, 500), "shrink": (0, 10, 30, 100, 300, 1000)}

    neighbours: Neighbours = 100
    shrink: Shrink = 0.0


class UserKNN(Model):
    """What the users whose items are most like yours have."""

    config_type = UserKNNConfig

    def __init__(self, data: Dataset, config: UserKNNConfig) -> None:
        self._rows, self._audiences = data.interactions, data.audiences
        self._lengths, self._config = lengths(data.interactions), config

    @classmethod
    def fit(cls, data: Dataset, config: UserKNNConfig, run: Run) -> Self:
        return cls(data, config)

    def score(self, queries: QueryBatch) -> Array:
        rows = profiles(queries, self._config.friend_weight)
        scores = np.zeros(rows.shape, np.float32)
        # One query at a time: a batch's overlaps with all users would be nearly dense.
        for query, length in enumerate(lengths(rows)):
            overlaps = rows[query : query + 1] @ self._audiences
            others = overlaps.indices != queries.users[query]
            users = overlaps.indices[others]
            cosines = overlaps.data[others] / (length * self._lengths[users] + self._config.shrink)
            nearest = np.lexsort((users, -cosines))[: self._config.neighbours]
            scores[query] = cosines[nearest] @ self._rows[users[nearest]]
        return scores

    def to_arrays(self) -> Arrays:
        return {}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], data: Dataset, config: UserKNNConfig) -> Self:
        return cls(data, config)
