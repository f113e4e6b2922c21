"""All that the ranker knows about some items. It follows from who has them, so added items are described alike."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from warmstart.arrays import Array, Sparse, inverse, row_means, row_numbers
from warmstart.models.ranker.people import People
from warmstart.models.ranker.rows import Rows
from warmstart.models.ranker.spectrum import Vectors
from warmstart.models.ranker.stored import Stored

MIDDLE = 0.5


@dataclass(frozen=True, eq=False)
class Stock(Stored):
    holdings: Rows
    """Users by items, the popular first. A value is how much the user likes the item, from 0 to 1."""
    audiences: Rows
    words: Rows
    taste: Vectors
    joint: Vectors
    echo: Array
    """How often a friend of someone who has the item has it too."""
    user_activity: Array
    """The mean log of its users' numbers of items."""
    user_degree: Array
    light_share: Array
    """Its popularity, where users with few items count for more."""
    social_share: Array
    """Its popularity, where users with many friends count for more."""
    fondness: Array
    era: Array
    """When its users came by it, from 0 for the first interaction in the data to 1 for the last."""

    @classmethod
    def of(cls, held: Sparse, people: People, words: Sparse, fondness: Array | None, eras: Array | None) -> Self:
        """`held` is users by items. `fondness` and `eras` have a value for each of its entries."""
        by_item = held.T.tocsr()
        audiences = Rows.of(by_item, people.lots)
        popularity, activity, degree = audiences.sizes(), people.activity, people.degree

        def shrunk_mean(items: Array, values: Array | None, prior: float, doubt: float) -> Array:
            sums = prior * popularity if values is None else np.bincount(items, values, len(popularity))
            return ((sums + prior * doubt) / (popularity + doubt)).astype(np.float32)

        return cls(
            holdings=Rows.of(held, -popularity, np.full(held.nnz, MIDDLE) if fondness is None else fondness),
            audiences=audiences,
            words=Rows.of(words),
            taste=people.taste.columns(held, activity),
            joint=people.joint.columns(held, activity),
            echo=shrunk_mean(row_numbers(by_item), people.echoes(audiences), 0, 2),
            user_activity=row_means(by_item, np.log1p(activity)),
            user_degree=row_means(by_item, np.log1p(degree)),
            light_share=by_item @ (1 / (activity + 3)) / people.count,
            social_share=by_item @ (degree / (activity + 10)) / (degree.sum() + 1),
            fondness=shrunk_mean(held.indices, fondness, MIDDLE, 2),
            era=shrunk_mean(held.indices, eras, MIDDLE, 0.1),
        )

    @cached_property
    def popularity(self) -> Array:
        return self.audiences.sizes()

    @cached_property
    def by_popularity(self) -> Array:
        """Damps the say of popular items."""
        return inverse(self.popularity + 1, 0.5)
