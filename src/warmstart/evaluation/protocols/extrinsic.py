"""PT-GNN's extrinsic task: cold nodes keep a tenth of their interactions, and the rest is to be found."""

from dataclasses import replace

import numpy as np

from warmstart.arrays import Array, Sparse, binary, from_pairs, keep_entries, row_numbers
from warmstart.data.dataset import Dataset
from warmstart.data.feedback import PLAIN, SEEN
from warmstart.data.ids import Strings
from warmstart.data.log import InteractionLog
from warmstart.data.splits import places_in_rows
from warmstart.evaluation.protocols.ordering import times_of
from warmstart.evaluation.split import Scenario, TrainTestSplit, sample_test_users, split_rng

USERS_COLD_UNDER, ITEMS_COLD_UNDER = 20, 15
FEWEST_COLD, MADE_COLD = 200, 0.3


def cold_users(data: Dataset, seed: int, validation: bool) -> TrainTestSplit:
    return _split(data, times_of(data), seed, validation, "user", USERS_COLD_UNDER)


def transposed(data: Dataset, seed: int, validation: bool) -> TrainTestSplit:
    """Users and items change places, in the fit too, so that an item's list is of users. Friendships are unused."""
    times, order = times_of(data), np.lexsort((row_numbers(data.interactions), data.interactions.indices))
    swapped = Dataset(
        users=data.items,
        items=data.users,
        log=InteractionLog.of(
            np.append(data.interactions.indices, data.low_rated.indices),
            np.append(row_numbers(data.interactions), row_numbers(data.low_rated)),
            types=np.repeat([PLAIN, SEEN], [data.interactions.nnz, data.low_rated.nnz]),
        ),
        friends=from_pairs([], [], (len(data.items), len(data.items))),
        titles=Strings.of([""] * len(data.users)),
    )
    split = _split(swapped, None if times is None else times[order], seed, validation, "item", ITEMS_COLD_UNDER)
    note = (
        "Models are fitted with users and items in each other's places, and without friendships. "
        "Read their names, options and warnings that way."
    )
    return replace(split, notes=(*split.notes, note))


def _split(
    data: Dataset, times: Array | None, seed: int, validation: bool, unit: str, threshold: int
) -> TrainTestSplit:
    cold = (data.activity >= 2) & (data.activity < threshold)
    note = f"Cold are the {cold.sum():,} {unit}s with from 2 to {threshold - 1} interactions."
    if cold.sum() < FEWEST_COLD:
        natural, cold = cold.sum(), _draw_cold(data.activity >= 2, seed, "made cold")
        note = (
            f"Only {natural:,} {unit}s have from 2 to {threshold - 1} interactions, so a seeded {MADE_COLD:.0%} "
            f"of those with 2 or more ({cold.sum():,}) are made cold in a split."
        )
    ranks = places_in_rows(data.interactions, split_rng(seed, "order"), times)

    def all_but(of: Array, kept: Array) -> Sparse:
        owners = row_numbers(data.interactions)
        return keep_entries(data.interactions, of[owners] & (ranks >= kept[owners]))

    tenths = np.maximum(1, data.activity // 10)
    relevant = all_but(cold, tenths)
    visible = data.interactions - relevant
    if validation:
        # A stand-in keeps as much as a cold node does, which may be far less than a tenth of its own.
        kept = split_rng(seed, "stand-ins' sizes").choice(tenths[cold] if cold.any() else tenths, len(tenths))
        cold = _draw_cold((data.activity >= 2) & ~cold, seed, "stand-ins")
        relevant = all_but(cold, np.minimum(kept, data.activity - 1))
        visible = visible - relevant
    train = data.restricted_to(binary(visible))
    scenario = Scenario.of(sample_test_users(cold, seed), {}, relevant, binary(visible + data.low_rated), known=True)
    note += f" Each keeps {'a random' if times is None else 'the earliest'} tenth, and at least one."
    return TrainTestSplit(seed, train, {f"cold {unit}": scenario}, notes=(note,), unit=unit)


def _draw_cold(eligible: Array, seed: int, purpose: str) -> Array:
    candidates = split_rng(seed, purpose).permutation(np.flatnonzero(eligible))
    return np.isin(np.arange(len(eligible)), candidates[: round(MADE_COLD * len(candidates))])
