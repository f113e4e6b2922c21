"""What a model is given to place items that it was not fitted on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp

from warmstart.arrays import Array, Sparse, inverse, keep_entries, normalise_rows, row, row_means
from warmstart.caching import cached_property
from warmstart.data.batch import QueryBatch
from warmstart.data.dataset import Dataset

MOST_PROXIES, HISTORY_PROXIES = 100, 3
# How far a proxy's share is discounted for being popular with everybody.
POPULARITY_POWER = 0.5

Description: TypeAlias = tuple[str, list[str]]
"""An item's title and attributes."""
NewItemScorer: TypeAlias = Callable[[QueryBatch], tuple[Array, Array]]
"""From queries to the scores of the trained items and of the new ones."""


@dataclass(frozen=True, eq=False)
class NewItems:
    data: Dataset
    audiences: Sparse
    """New items by users, with proxies for those who joined after the fit."""
    descriptions: Sequence[Description] = ()
    own_audiences: Sparse | None = None
    """These are the audiences without the proxy users, where they have any."""
    numbers: Mapping[int, int] = field(default_factory=dict)
    """By an item's place in the catalogue, its row here."""

    def of_friends(self, queries: QueryBatch) -> Sparse:
        """The batch's friends by the new items that they really have."""
        numbers = self.numbers
        return queries.friend_rows(
            self._by_user,
            lambda friend: np.array(sorted(numbers[p] for p in friend.added.tolist() if p in numbers), np.int32),
        )

    @cached_property
    def _by_user(self) -> Sparse:
        return (self.audiences if self.own_audiences is None else self.own_audiences).T.tocsr()

    @cached_property
    def evidence(self) -> Sparse:
        """The audiences without users of whom the model knows nothing."""
        return keep_entries(self.audiences, self.data.activity[self.audiences.indices] > 0)

    @cached_property
    def proxies(self) -> Sparse:
        """New items by trained items: those whose audiences are most like theirs, in shares that sum to one."""
        discount = inverse(self.data.popularity, POPULARITY_POWER)
        overlap = (self.evidence @ self.data.interactions).sorted_indices()
        overlap.data *= discount[overlap.indices]
        for start, end in pairwise(overlap.indptr.tolist()):
            overlap.data[start + np.argsort(-overlap.data[start:end], kind="stable")[MOST_PROXIES:]] = 0
        overlap.eliminate_zeros()
        return normalise_rows(overlap)

    def audience_profiles(self, users: Array) -> Array:
        """For each trained item, then each new one: how its users' mean vector differs from the average user's."""
        audiences = sp.vstack([self.data.interactions.T, self.evidence], format="csr")
        return row_means(audiences, users - users[self.data.activity > 0].mean(axis=0))

    def best_proxies(self, item: int, usable: Array | None = None) -> Array:
        """The trained items that take a new one's place in a history. `usable` is a mask of those that may."""
        shares = self.proxies.data[self.proxies.indptr[item] : self.proxies.indptr[item + 1]]
        ranked: Array = row(self.proxies, item)[np.argsort(-shares, kind="stable")]
        return (ranked if usable is None else ranked[usable[ranked]])[:HISTORY_PROXIES]
