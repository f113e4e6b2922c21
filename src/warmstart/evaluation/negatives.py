"""NegativePool are sampled for each user when they are needed, since a thousand for everyone would fill the memory."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from warmstart.arrays import Array, Sparse, binary, row

NEGATIVES, TEST_SETS = 100, 10


@dataclass(frozen=True, eq=False)
class NegativePool:
    key: int
    items: Array
    """These are the items that somebody has. One that is only in the items table would be too easy to rank last."""
    met: Sparse
    """Each user's row marks those of `items` that cannot be their negatives."""

    @classmethod
    def excluding(cls, interactions: Sparse, low_rated: Sparse, rng: np.random.Generator) -> Self:
        pool = np.unique(interactions.indices)
        return cls(int(rng.integers(2**63)), pool, binary((interactions + low_rated)[:, pool]))

    def draw(self, user: int, sets: int = TEST_SETS) -> Array:
        """Draw a row of distinct unmet items for each test set. A row has all of them where they are too few."""
        met = row(self.met, user)
        unmet = len(self.items) - len(met)
        rng = np.random.default_rng([self.key, user])
        ranks = np.stack([rng.choice(unmet, min(NEGATIVES, unmet), replace=False) for _ in range(sets)])
        # met[i] - i unmet items come before met[i].
        items: Array = self.items[ranks + np.searchsorted(met - np.arange(len(met)), ranks, side="right")]
        return items
