"""UserKNN: s = wR, where w holds the cosines of the query's nearest users. They are found at query time."""

from typing import ClassVar

import numpy as np

from warmstart.arrays import Array
from warmstart.data.batch import QueryBatch
from warmstart.data.dataset import Dataset
from warmstart.models.classic.memory_based import MemoryBasedModel
from warmstart.models.classic.profiles import ProfileConfig, profiles, row_norms
from warmstart.models.options import KNN_SEARCH_SPACE, Neighbours, Shrink


class UserKNNConfig(ProfileConfig):
    search_space: ClassVar = KNN_SEARCH_SPACE

    neighbours: Neighbours = 100
    shrink: Shrink = 0.0


class UserKNN(MemoryBasedModel):
    """What the users whose items are most like yours have."""

    config_type = UserKNNConfig

    def __init__(self, data: Dataset, config: UserKNNConfig) -> None:
        super().__init__(data, config)
        self._user_items, self._item_users, self._norms = (
            data.interactions,
            data.audiences,
            row_norms(data.interactions),
        )

    def score(self, queries: QueryBatch) -> Array:
        rows = profiles(queries, self._config.friend_weight)
        scores = np.zeros(rows.shape, np.float32)
        # Queries are scored one at a time, because a batch's overlaps with all users would be nearly dense.
        for query, norm in enumerate(row_norms(rows)):
            overlaps = rows[query : query + 1] @ self._item_users
            others = overlaps.indices != queries.users[query]
            users = overlaps.indices[others]
            cosines = overlaps.data[others] / (norm * self._norms[users] + self._config.shrink)
            nearest = np.lexsort((users, -cosines))[: self._config.neighbours]
            scores[query] = cosines[nearest] @ self._user_items[users[nearest]]
        return scores
