from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from warmstart.arrays import Array, binary, matrix_from_arrays, row_sizes, scale_rows
from warmstart.models.new_items import NewItems
from warmstart.models.ranker.index.feature_index import FeatureIndex
from warmstart.models.ranker.index.items import ItemFeatures
from warmstart.models.ranker.index.words import word_matrix, words_of


class AddedItemIndex(NamedTuple):
    """Items that were added after the fit get the same features as the trained ones."""

    items: ItemFeatures
    ease_rows: Array
    ease_scales: Array
    new: NewItems
    friend_items: Sequence[tuple[int, Array]] = ()
    """One query's friends come with their own added items, since `items` credits proxy users with other people's."""

    @classmethod
    def of(cls, new: NewItems, index: FeatureIndex, word_columns: Mapping[str, int]) -> Self:
        """What cannot follow from an item's users comes from its best proxy, since a zero would read as a poor fit."""
        popularity, user_counts = index.items.popularity, row_sizes(new.evidence)
        proxies = np.array([new.best_proxies(item)[0] for item in range(len(user_counts))])
        own = word_matrix([words_of(*each) for each in new.descriptions], word_columns)
        known = matrix_from_arrays(index.items.words.to_arrays(), len(word_columns))
        words = binary(own + scale_rows(known[proxies], row_sizes(own) == 0))
        # EASE says nothing of a trained item with fewer users than those it covers.
        covered = user_counts >= popularity[index.popular[len(index.ease) - 2]]
        scales = (covered * np.minimum(1, user_counts / popularity[proxies])).astype(np.float32)
        items = ItemFeatures.of(new.evidence.T.tocsr(), index.users, words, None, None)
        return cls(items, index.ease_rows[proxies], scales, new)
