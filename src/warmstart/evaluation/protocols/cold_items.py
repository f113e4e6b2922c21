"""Items that are hidden from training, and then added with their first few users."""

from dataclasses import replace

import numpy as np

from warmstart.arrays import Array, Sparse, binary, keep_entries, row_numbers
from warmstart.data.dataset import Dataset
from warmstart.data.splits import places_in_rows
from warmstart.evaluation.protocols.cold_start import HIDDEN_SHARE, MOST_HIDDEN
from warmstart.evaluation.protocols.ordering import times_of
from warmstart.evaluation.split import Scenario, TrainTestSplit, lacks_entries, sample_test_users, split_rng

USERS_NAMED = {"1 user": 1, "3 users": 3}
MOST_NAMED = max(USERS_NAMED.values())
_CAVEAT = (
    "The floor here is the model random: added items are equally popular, and among ties the relevant items rank last. "
    "For that reason novelty says nothing. Coverage is of the whole catalogue."
)


def cold_items(data: Dataset, seed: int, validation: bool) -> TrainTestSplit:
    """All scenarios have the same relevant items, so each shows what an item's further users are worth."""
    hidden, train = _hide_items(data, seed, "test")
    if validation:
        data = train
        hidden, train = _hide_items(data, seed, "validation")
    # Only a user of whom the model knows something can introduce an item, or be asked about one.
    kept = hidden[data.interactions.indices] & (train.activity[row_numbers(data.interactions)] > 0)
    order = np.lexsort((row_numbers(data.interactions)[kept], data.interactions.indices[kept]))
    item_users = binary(keep_entries(data.interactions, kept).T.tocsr())
    times = times_of(data)
    ranks = places_in_rows(item_users, split_rng(seed, "order"), None if times is None else times[kept][order])

    def by_user(mask: Array) -> Sparse:
        return binary(keep_entries(item_users, mask).T.tocsr())

    relevant = by_user(ranks >= MOST_NAMED)
    excluded = binary(by_user(ranks < MOST_NAMED) + data.low_rated)
    base = Scenario.of(sample_test_users(~lacks_entries(relevant), seed), {}, relevant, excluded, known=True)
    base = replace(base, candidates=~lacks_entries(item_users))
    scenarios = {
        f"items with {label}": replace(base, new_items=keep_entries(item_users, ranks < count))
        for label, count in USERS_NAMED.items()
    }
    if data.attributes is not None or any(data.titles):
        scenarios = {"items with no users": base, **scenarios}
    note = (
        f"{hidden.sum():,} of the {np.count_nonzero(data.popularity > MOST_NAMED):,} items with over {MOST_NAMED} "
        f"users are hidden in a split, and added with {'random' if times is None else 'their earliest'} users."
    )
    return TrainTestSplit(seed, train, scenarios, notes=(note, _CAVEAT))


def _hide_items(data: Dataset, seed: int, purpose: str) -> tuple[Array, Dataset]:
    candidates = split_rng(seed, f"{purpose} items").permutation(np.flatnonzero(data.popularity > MOST_NAMED))
    hidden = np.isin(np.arange(len(data.items)), candidates[: min(MOST_HIDDEN, round(HIDDEN_SHARE * len(candidates)))])

    def others(matrix: Sparse) -> Sparse:
        return keep_entries(matrix, ~hidden[matrix.indices])

    return hidden, data.restricted_to(others(data.interactions), others(data.low_rated))
