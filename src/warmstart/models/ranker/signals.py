"""Everything that features are computed from. It is built from one dataset, and knows nothing outside it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import scipy.linalg

from warmstart.arrays import Array, Sparse, inverse, row_numbers, scale_rows
from warmstart.data.dataset import Dataset
from warmstart.data.pair_values import PairValues
from warmstart.models.ranker.people import People
from warmstart.models.ranker.rows import Tally
from warmstart.models.ranker.stock import MIDDLE, Stock
from warmstart.models.ranker.stored import HALF, Stored, halved

# EASE is dense, so it covers only the most popular items. Its L2 is a constant plus a share of the item's own count.
EASE_ITEMS, EASE_L2, EASE_OWN_L2 = 1500, 15.0, 0.5


@dataclass(frozen=True, eq=False)
class Signals(Stored):
    people: People
    stock: Stock
    popular: Array
    """The items that somebody has, the most popular first."""
    ease: Array = field(metadata=HALF)
    """Weights between the first of `popular`, then a row and a column of zeros for all other items."""
    word_shares: Array
    """The share of the interactions that are with an item that has each word."""
    word_appeal: Array
    """The log of the mean popularity of each word's items, over that of all items."""

    @classmethod
    def of(cls, data: Dataset, words: Sparse, dim: int, rng: np.random.Generator) -> Self:
        people, held = People.of(data, dim, rng), data.popularity > 0
        fondness = _percentiles(data.weights, row_numbers(data.interactions))
        eras = _percentiles(data.times, np.zeros(data.interactions.nnz, np.int32))
        # Ties go by lot, since IDs often follow first appearance.
        popular = np.lexsort((rng.random(len(held)), -data.popularity))[: held.sum()].astype(np.int32)
        uses, usual = words.T @ data.popularity, data.popularity[held].mean()
        return cls(
            people=people,
            stock=Stock.of(data.interactions, people, words, fondness, eras),
            popular=popular,
            ease=_ease(data.interactions[:, popular[:EASE_ITEMS]], people.by_activity),
            word_shares=(uses + 1) / np.float32(data.interactions.nnz + 1),
            word_appeal=np.log((uses / usual + 5) / (words.T @ held.astype(np.float32) + 5)),
        )

    @cached_property
    def ease_places(self) -> Array:
        covered = len(self.ease) - 1
        places = np.full(len(self.stock.popularity), covered, np.int32)
        places[self.popular[:covered]] = np.arange(covered)
        return places

    @cached_property
    def appeal_tally(self) -> Tally:
        words = np.arange(len(self.word_appeal), dtype=np.int32)
        return Tally.of(words, self.word_appeal[:, None], len(words))


def varies(numbers: PairValues | None) -> bool:
    return numbers is not None and len(np.unique(numbers.values[~np.isnan(numbers.values)])) > 1


def _percentiles(numbers: PairValues | None, groups: Array) -> Array | None:
    """Each value's place in its group, from 0 to 1, so that no scale matters. An unknown one is in the middle."""
    if numbers is None:
        return None
    known = ~np.isnan(numbers.values)
    levels = np.unique(numbers.values[known], return_inverse=True)[1]
    owners = groups[known].astype(np.int64)
    keys = owners * (len(levels) + 1) + levels
    ordered, sizes = np.sort(keys), np.bincount(owners)
    middles = (np.searchsorted(ordered, keys) + np.searchsorted(ordered, keys, side="right")) / 2
    places = np.full(len(known), MIDDLE, np.float32)
    places[known] = (middles - (np.cumsum(sizes) - sizes)[owners]) / sizes[owners]
    return places


def _ease(held: Sparse, user_weights: Array) -> Array:
    gram = (held.T @ scale_rows(held, user_weights)).toarray()
    np.fill_diagonal(gram, (1 + EASE_OWN_L2) * gram.diagonal() + EASE_L2)
    precision = scipy.linalg.inv(gram, overwrite_a=True, check_finite=False)
    weights = -precision * inverse(precision.diagonal())
    np.fill_diagonal(weights, 0)
    return halved(np.pad(weights, (0, 1)))
