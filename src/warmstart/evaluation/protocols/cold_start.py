"""Protocols that hide all the items of some users, who then ask as strangers."""

from dataclasses import replace

import numpy as np

from warmstart.arrays import Array, Sparse, binary, keep_entries, row_numbers
from warmstart.data.dataset import Dataset
from warmstart.data.splits import places_in_rows, unfriend
from warmstart.errors import WarmstartError
from warmstart.evaluation.exam import Exam, Scenario, lacking, stream
from warmstart.evaluation.negatives import Negatives
from warmstart.evaluation.protocols.ordering import last_items, places_by_time

HIDDEN_SHARE, MOST_HIDDEN = 0.2, 2000
# The fewest friends that a newcomer needs, and the most that they name.
FRIENDS_NAMED = {"0 friends": (0, 0), "1 friend": (1, 1), "3 friends": (3, 3), "all friends": (1, np.inf)}
ITEMS_NAMED = {"0 items": 0, "1 item": 1, "3 items": 3, "5 items": 5}
EXTREME_UNDER, FEWEST_STAND_INS = 5, 200


def newcomers(data: Dataset, seed: int, validation: bool) -> Exam:
    """Who is hidden depends on neither their friends nor their number of items, so the coldest are among them."""
    hidden, train = _hide_newcomers(data, seed, "test")
    if validation:
        data = train
        hidden, train = _hide_newcomers(data, seed, "validation")
    places = places_by_time(data, seed)
    friends = usable_friends(data, train)
    friend_places = places_in_rows(friends, stream(seed, "friends"))

    scenarios = {}
    for friends_label, (fewest, most) in FRIENDS_NAMED.items():
        if fewest and not data.friends.nnz:
            continue
        named = keep_entries(friends, friend_places < most)
        for items_label, count in ITEMS_NAMED.items():
            history = keep_entries(data.interactions, places < count)
            truth = binary(data.interactions - history)
            unfit = {"too few friends who have items": lacking(friends, fewest), "too few items": lacking(truth)}
            scenarios[f"{friends_label}, {items_label}"] = Scenario.of(
                hidden, unfit, truth, history, known=False, friends=named, history=history
            )
    notes = [
        f"{hidden.sum():,} of the {np.count_nonzero(data.activity):,} users who have items are hidden in a split.",
        f"They name {'random' if data.times is None else 'their earliest'} items.",
        *([] if data.friends.nnz else ["There are no friendships, so nobody names friends."]),
    ]
    return Exam(seed, train, scenarios, notes=(" ".join(notes),))


def extreme(data: Dataset, seed: int, validation: bool) -> Exam:
    """As in the paper, the cold users' friendships stay in training. Their answer and negatives are `paper`'s."""
    if not data.friends.nnz:
        raise WarmstartError("the extreme cold start needs friendships. Give --friends, or another --protocol.")
    drawn = (data.activity > 0) & (data.activity < EXTREME_UNDER)
    if not drawn.any():
        raise WarmstartError(
            f"no user has from 1 to {EXTREME_UNDER - 1} items, as the extreme cold start needs. "
            "Use --protocol newcomers, which hides users of every size."
        )
    train = _without_items_of(data, drawn & ~lacking(data.friends))
    if validation:
        data, drawn = train, _stand_ins(train, int(drawn.sum()), seed)
        train = _without_items_of(data, drawn)

    friends = usable_friends(data, train)
    truth = last_items(data, places_by_time(data, seed), np.ones_like(data.activity))
    nothing = binary(truth - truth)
    # Someone whose friends are all as cold is still asked, and gets the fallback.
    scenario = Scenario.of(drawn, {"no friends": lacking(data.friends)}, truth, nothing, known=False, friends=friends)
    negatives = Negatives.outside(data.interactions, data.low_rated, stream(seed, "negatives"))
    return Exam(seed, train, {"friends only": scenario}, negatives)


def usable_friends(data: Dataset, train: Dataset) -> Sparse:
    """Each user's friends who have items in training."""
    return keep_entries(data.friends, train.activity[data.friends.indices] > 0)


def _hide_newcomers(data: Dataset, seed: int, purpose: str) -> tuple[Array, Dataset]:
    candidates = stream(seed, f"{purpose} newcomers").permutation(np.flatnonzero(data.activity))
    chosen = candidates[: min(MOST_HIDDEN, round(HIDDEN_SHARE * len(candidates)))]
    hidden = np.isin(np.arange(len(data.users)), chosen)
    return hidden, replace(_without_items_of(data, hidden), friends=unfriend(data.friends, chosen))


def _stand_ins(data: Dataset, cold: int, seed: int) -> Array:
    """The least active of those who are left, since the test takes every user who is really cold."""
    candidates = stream(seed, "stand-ins").permutation(np.flatnonzero((data.activity > 0) & ~lacking(data.friends)))
    count = min(max(cold, FEWEST_STAND_INS), round(HIDDEN_SHARE * len(candidates)))
    chosen = candidates[np.argsort(data.activity[candidates], kind="stable")[:count]]
    return np.isin(np.arange(len(data.users)), chosen)


def _without_items_of(data: Dataset, hidden: Array) -> Dataset:
    def others(matrix: Sparse) -> Sparse:
        return keep_entries(matrix, ~hidden[row_numbers(matrix)])

    return data.restricted_to(others(data.interactions), others(data.low_rated))
