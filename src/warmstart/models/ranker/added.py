"""Items that were added after the fit, described as trained ones are."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from warmstart.arrays import Array, binary, matrix_from_arrays, row_sizes, scale_rows
from warmstart.models.new_items import NewItems
from warmstart.models.ranker.signals import Signals
from warmstart.models.ranker.stock import Stock
from warmstart.models.ranker.words import word_matrix, words_of


class Added(NamedTuple):
    stock: Stock
    ease_places: Array
    ease_shares: Array
    new: NewItems
    friends: Sequence[tuple[int, Array]] = ()
    """One query's friends with their own added items, since `stock` credits stand-ins with other people's."""


def describe_added(new: NewItems, signals: Signals, vocabulary: Mapping[str, int]) -> Added:
    """What cannot follow from an item's users comes from its best proxy, since a zero would read as a poor fit."""
    trained, users = signals.stock, row_sizes(new.evidence)
    proxies = np.array([new.stand_ins(item)[0] for item in range(len(users))])
    own = word_matrix([words_of(*each) for each in new.descriptions], vocabulary)
    known = matrix_from_arrays(trained.words.to_arrays(), len(vocabulary))
    words = binary(own + scale_rows(known[proxies], row_sizes(own) == 0))
    # EASE says nothing of a trained item with fewer users than those it covers.
    covered = users >= trained.popularity[signals.popular[len(signals.ease) - 2]]
    shares = (covered * np.minimum(1, users / trained.popularity[proxies])).astype(np.float32)
    return Added(
        Stock.of(new.evidence.T.tocsr(), signals.people, words, None, None), signals.ease_places[proxies], shares, new
    )
