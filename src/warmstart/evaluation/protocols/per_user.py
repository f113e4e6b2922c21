"""Protocols that hide some items of every user, for testing and for validation, and train on the rest."""

from dataclasses import replace

import numpy as np

from warmstart.arrays import Array, Sparse, binary, row
from warmstart.data.dataset import Dataset
from warmstart.data.splits import KNOWN_USER, SampledNegatives, places_in_rows
from warmstart.evaluation.exam import Exam, Scenario, at_most, lacking, stream
from warmstart.evaluation.negatives import NEGATIVES, Negatives
from warmstart.evaluation.protocols.ordering import last_items, places_by_time


def holdout(data: Dataset, seed: int, validation: bool) -> Exam:
    """A tenth is rounded down, but to no less than one item, as in RecBole."""
    places = places_in_rows(data.interactions, stream(seed, "order"))
    return _hide_last(data, seed, validation, places, np.maximum(data.activity // 10, 1), sampled=False)


def leave_one_out(data: Dataset, seed: int, validation: bool) -> Exam:
    exam = _hide_last(data, seed, validation, places_by_time(data, seed), np.ones_like(data.activity), sampled=True)
    return replace(exam, notes=(f"A user's hidden item is {'a random one' if data.times is None else 'the latest'}.",))


def _hide_last(data: Dataset, seed: int, validation: bool, places: Array, share: Array, *, sampled: bool) -> Exam:
    # Training keeps an item of everyone, and the test comes before validation.
    tested, validated = share * (data.activity >= 2), share * (data.activity >= 3)
    test, hidden = last_items(data, places, tested), last_items(data, places, tested + validated)
    train = data.restricted_to(binary(data.interactions - hidden))
    truth = binary(hidden - test) if validation else test
    visible = binary(data.interactions - test) if validation else data.interactions

    unfit = {"no items": data.activity == 0, "too few items to hide one": lacking(truth)}
    barred = binary(visible - truth + data.low_rated)
    scenario = Scenario.of(np.ones(len(data.users), bool), unfit, truth, barred, known=True)
    if not sampled:
        return Exam(seed, train, {KNOWN_USER: scenario})
    negatives, of_validation = (
        Negatives.outside(pairs, data.low_rated, stream(seed, "negatives"))
        for pairs in (visible, binary(data.interactions - test))
    )
    stopping = _sampled(binary(hidden - test), of_validation, seed)
    return Exam(seed, train, {KNOWN_USER: scenario}, negatives, stopping=stopping)


def _sampled(answers: Sparse, negatives: Negatives, seed: int) -> SampledNegatives:
    """One set of negatives is enough to stop on. Too few are repeated, and with none a user is left out."""
    users = np.flatnonzero(at_most(~lacking(answers) & lacking(negatives.met, len(negatives.pool)), seed))
    rows = [np.append(np.resize(negatives.draw(user, 1), NEGATIVES), row(answers, user)) for user in users.tolist()]
    return SampledNegatives(users, np.array(rows, np.int32).reshape(len(users), NEGATIVES + 1))
