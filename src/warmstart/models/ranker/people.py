"""All that the ranker knows about users."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from warmstart.arrays import Array, binary, inverse, row_means, row_sizes
from warmstart.data.dataset import Dataset
from warmstart.kernels.walks import echoes
from warmstart.models.ranker.rows import Rows
from warmstart.models.ranker.spectrum import Spectrum, Vectors
from warmstart.models.ranker.stored import Stored

ECHO_FRIENDS = 50


@dataclass(frozen=True, eq=False)
class People(Stored):
    activity: Array
    lots: Array
    """A random order. Every long row is cut by it, so that two cut rows still overlap."""
    ties: Rows
    """In both directions, since a follower says something about taste too."""
    taste: Spectrum
    """Of the items alone."""
    joint: Spectrum
    """Of the items and the ties together."""
    as_friends: Vectors
    """What naming a user adds to a query's joint vector."""
    echo: Array
    """How much of what a user has their friends have too."""
    mainstream: Array
    """The mean log popularity of a user's items."""

    @classmethod
    def of(cls, data: Dataset, dim: int, rng: np.random.Generator) -> Self:
        both_ways = binary(data.friends + data.friends.T)
        lots = rng.permutation(len(data.users)).astype(np.int32)
        ties, audiences = Rows.of(both_ways, lots), Rows.of(data.audiences)
        taste = Spectrum.of([data.interactions], dim, rng)
        joint = Spectrum.of([data.interactions, both_ways], dim, rng) if both_ways.nnz else taste
        echoed = np.bincount(audiences.indices, _echoes(audiences, ties), len(lots))
        return cls(
            activity=data.activity.astype(np.float32),
            lots=lots,
            ties=ties,
            taste=taste,
            joint=joint,
            as_friends=joint.columns(both_ways, row_sizes(both_ways)),
            echo=(echoed / (data.activity + 2)).astype(np.float32),
            mainstream=row_means(data.interactions, np.log1p(data.popularity)),
        )

    def echoes(self, audiences: Rows) -> Array:
        return _echoes(audiences, self.ties)

    @cached_property
    def degree(self) -> Array:
        return self.ties.sizes()

    @cached_property
    def by_activity(self) -> Array:
        """Damps the say of users with many items."""
        return inverse(self.activity + 1, 0.5)

    @cached_property
    def by_degree(self) -> Array:
        return inverse(self.degree + 1, 0.5)

    @cached_property
    def count(self) -> int:
        return max(1, int(np.count_nonzero(self.activity)))


def _echoes(audiences: Rows, ties: Rows) -> Array:
    return echoes(audiences.indptr, audiences.indices, ties.indptr, ties.indices, ECHO_FRIENDS)
