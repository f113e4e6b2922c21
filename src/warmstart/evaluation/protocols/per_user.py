"""Protocols that hide some items of every user, for testing and for validation, and train on the rest."""

from dataclasses import replace

import numpy as np

from warmstart.arrays import Array, Sparse, binary, row
from warmstart.data.dataset import Dataset
from warmstart.data.splits import KNOWN_USER, SampledNegatives, places_in_rows
from warmstart.evaluation.negatives import NEGATIVES, NegativePool
from warmstart.evaluation.protocols.ordering import last_items, ranks_by_time
from warmstart.evaluation.split import Scenario, TrainTestSplit, lacks_entries, sample_test_users, split_rng


def holdout(data: Dataset, seed: int, validation: bool) -> TrainTestSplit:
    """A tenth is rounded down, but to no less than one item, as in RecBole."""
    ranks = places_in_rows(data.interactions, split_rng(seed, "order"))
    return _hide_last(data, seed, validation, ranks, np.maximum(data.activity // 10, 1), sampled=False)


def leave_one_out(data: Dataset, seed: int, validation: bool) -> TrainTestSplit:
    split = _hide_last(data, seed, validation, ranks_by_time(data, seed), np.ones_like(data.activity), sampled=True)
    return replace(split, notes=(f"A user's hidden item is {'a random one' if data.times is None else 'the latest'}.",))


def _hide_last(
    data: Dataset, seed: int, validation: bool, ranks: Array, share: Array, *, sampled: bool
) -> TrainTestSplit:
    # Training keeps an item of everyone, and the test comes before validation.
    tested, validated = share * (data.activity >= 2), share * (data.activity >= 3)
    test, hidden = last_items(data, ranks, tested), last_items(data, ranks, tested + validated)
    train = data.restricted_to(binary(data.interactions - hidden))
    relevant = binary(hidden - test) if validation else test
    visible = binary(data.interactions - test) if validation else data.interactions

    skipped = {"no items": data.activity == 0, "too few items to hide one": lacks_entries(relevant)}
    excluded = binary(visible - relevant + data.low_rated)
    scenario = Scenario.of(np.ones(len(data.users), bool), skipped, relevant, excluded, known=True)
    if not sampled:
        return TrainTestSplit(seed, train, {KNOWN_USER: scenario})
    negatives, of_validation = (
        NegativePool.excluding(pairs, data.low_rated, split_rng(seed, "negatives"))
        for pairs in (visible, binary(data.interactions - test))
    )
    stopping = _stopping_set(binary(hidden - test), of_validation, seed)
    return TrainTestSplit(seed, train, {KNOWN_USER: scenario}, negatives, stopping=stopping)


def _stopping_set(relevant: Sparse, negatives: NegativePool, seed: int) -> SampledNegatives:
    """One set of negatives is enough to stop on. Too few are repeated, and a user with none is left out."""
    users = np.flatnonzero(
        sample_test_users(~lacks_entries(relevant) & lacks_entries(negatives.met, len(negatives.items)), seed)
    )
    rows = [np.append(np.resize(negatives.draw(user, 1), NEGATIVES), row(relevant, user)) for user in users.tolist()]
    return SampledNegatives(users, np.array(rows, np.int32).reshape(len(users), NEGATIVES + 1))
