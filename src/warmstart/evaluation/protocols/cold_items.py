"""Items that are hidden from training, and then added with their first few users."""

from dataclasses import replace

import numpy as np

from warmstart.arrays import Array, Sparse, binary, keep_entries, row_numbers
from warmstart.data.dataset import Dataset
from warmstart.data.splits import places_in_rows
from warmstart.evaluation.exam import Exam, Scenario, at_most, lacking, stream
from warmstart.evaluation.protocols.cold_start import HIDDEN_SHARE, MOST_HIDDEN
from warmstart.evaluation.protocols.ordering import times_of

USERS_NAMED = {"1 user": 1, "3 users": 3}
MOST_NAMED = max(USERS_NAMED.values())
_READING = (
    "The floor here is the model random: added items are equally popular, and among ties the right answers rank last. "
    "For that reason novelty says nothing. Coverage is of the whole catalogue."
)


def cold_items(data: Dataset, seed: int, validation: bool) -> Exam:
    """All scenarios have the same answers, so each shows what its further users are worth."""
    hidden, train = _hide_items(data, seed, "test")
    if validation:
        data = train
        hidden, train = _hide_items(data, seed, "validation")
    # Only a user of whom the model knows something can introduce an item, or be asked about one.
    kept = hidden[data.interactions.indices] & (train.activity[row_numbers(data.interactions)] > 0)
    order = np.lexsort((row_numbers(data.interactions)[kept], data.interactions.indices[kept]))
    audiences = binary(keep_entries(data.interactions, kept).T.tocsr())
    times = times_of(data)
    places = places_in_rows(audiences, stream(seed, "order"), None if times is None else times[kept][order])

    def by_user(mask: Array) -> Sparse:
        return binary(keep_entries(audiences, mask).T.tocsr())

    truth = by_user(places >= MOST_NAMED)
    barred = binary(by_user(places < MOST_NAMED) + data.low_rated)
    asked = Scenario.of(at_most(~lacking(truth), seed), {}, truth, barred, known=True)
    scenarios = {
        f"items with {label}": replace(asked, arrivals=keep_entries(audiences, places < count))
        for label, count in USERS_NAMED.items()
    }
    if data.attributes is not None or any(data.titles):
        scenarios = {"items with no users": replace(asked, unseen=~lacking(audiences)), **scenarios}
    note = (
        f"{hidden.sum():,} of the {np.count_nonzero(data.popularity > MOST_NAMED):,} items with over {MOST_NAMED} "
        f"users are hidden in a split, and added with {'random' if times is None else 'their earliest'} users."
    )
    return Exam(seed, train, scenarios, notes=(note, _READING))


def _hide_items(data: Dataset, seed: int, purpose: str) -> tuple[Array, Dataset]:
    candidates = stream(seed, f"{purpose} items").permutation(np.flatnonzero(data.popularity > MOST_NAMED))
    hidden = np.isin(np.arange(len(data.items)), candidates[: min(MOST_HIDDEN, round(HIDDEN_SHARE * len(candidates)))])

    def others(matrix: Sparse) -> Sparse:
        return keep_entries(matrix, ~hidden[matrix.indices])

    return hidden, data.restricted_to(others(data.interactions), others(data.low_rated))
