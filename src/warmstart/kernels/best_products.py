"""Exact maximum inner product search finds the top items of many users at once."""

import numpy as np

from warmstart.arrays import Array, Sparse
from warmstart.kernels.ranking import merge_top

# A tile of scores stays in the processor's cache between the product and the search.
USERS, ITEMS = 256, 512
# This margin covers the rounding of the products and the norms.
SLACK = 1.001


class InnerProductSearch:
    def __init__(self, items: Array, eligible: Array, popularity: Array) -> None:
        """Popular items come first, to raise the threshold at once, and then the rest by length.

        No score exceeds the product of two lengths, so a search can end early.
        """
        lengths, columns = np.linalg.norm(items, axis=1), np.flatnonzero(eligible).astype(np.int32)
        popular, rest = np.split(columns[np.argsort(-popularity[columns])], [ITEMS])
        self._columns = np.concatenate([popular, rest[np.argsort(-lengths[rest])]])
        self._items = items[self._columns]
        self._longest_left = SLACK * np.maximum.accumulate(lengths[self._columns][::-1])[::-1]
        self._ranks = np.argsort(np.argsort(-popularity, kind="stable"))

    def best(self, users: Array, excluded: Sparse, n: int) -> tuple[Array, Array]:
        """Return each user's items and their scores. A list that is short ends in -1."""
        scores, chosen = np.full((len(users), n), -np.inf, np.float32), np.full((len(users), n), -1, np.int32)
        lengths, rows = np.linalg.norm(users, axis=1), np.arange(len(users))
        for first in range(0, len(self._columns), ITEMS):
            rows = rows[lengths[rows] * self._longest_left[first] >= scores[rows, -1]]
            items, columns = self._items[first : first + ITEMS].T, self._columns[first : first + ITEMS]
            for start in range(0, len(rows), USERS):
                some = rows[start : start + USERS]
                tile = users[some] @ items
                merge_top(tile, some, columns, self._ranks, (excluded.indptr, excluded.indices), scores, chosen)
        return chosen, scores
