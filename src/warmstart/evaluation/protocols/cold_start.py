"""Protocols that hide all the items of some users, whose queries then carry no user ID."""

from dataclasses import replace

import numpy as np

from warmstart.arrays import Array, Sparse, binary, keep_entries, row_numbers
from warmstart.data.dataset import Dataset
from warmstart.data.splits import places_in_rows, unfriend
from warmstart.errors import WarmstartError
from warmstart.evaluation.negatives import NegativePool
from warmstart.evaluation.protocols.ordering import last_items, ranks_by_time
from warmstart.evaluation.split import Scenario, TrainTestSplit, lacks_entries, split_rng

HIDDEN_SHARE, MOST_HIDDEN = 0.2, 2000
# Each pair is the fewest friends that a newcomer needs, and the most that they name.
FRIENDS_NAMED = {"0 friends": (0, 0), "1 friend": (1, 1), "3 friends": (3, 3), "all friends": (1, np.inf)}
ITEMS_NAMED = {"0 items": 0, "1 item": 1, "3 items": 3, "5 items": 5}
EXTREME_UNDER, FEWEST_VALIDATION_USERS = 5, 200


def newcomers(data: Dataset, seed: int, validation: bool) -> TrainTestSplit:
    """Who is hidden depends on neither their friends nor their number of items, so the coldest are among them."""
    hidden, train = _hide_newcomers(data, seed, "test")
    if validation:
        data = train
        hidden, train = _hide_newcomers(data, seed, "validation")
    ranks = ranks_by_time(data, seed)
    friends = usable_friends(data, train)
    friend_ranks = places_in_rows(friends, split_rng(seed, "friends"))

    scenarios = {}
    for friends_label, (fewest, most) in FRIENDS_NAMED.items():
        if fewest and not data.friends.nnz:
            continue
        named = keep_entries(friends, friend_ranks < most)
        for items_label, count in ITEMS_NAMED.items():
            history = keep_entries(data.interactions, ranks < count)
            relevant = binary(data.interactions - history)
            skipped = {
                "too few friends who have items": lacks_entries(friends, fewest),
                "too few items": lacks_entries(relevant),
            }
            scenarios[f"{friends_label}, {items_label}"] = Scenario.of(
                hidden, skipped, relevant, history, known=False, friends=named, history=history
            )
    notes = [
        f"{hidden.sum():,} of the {np.count_nonzero(data.activity):,} users who have items are hidden in a split.",
        f"They name {'random' if data.times is None else 'their earliest'} items.",
        *([] if data.friends.nnz else ["There are no friendships, so nobody names friends."]),
    ]
    return TrainTestSplit(seed, train, scenarios, notes=(" ".join(notes),))


def extreme(data: Dataset, seed: int, validation: bool) -> TrainTestSplit:
    """As in the paper, the cold users' friendships stay in training. Their test item and negatives are `paper`'s."""
    if not data.friends.nnz:
        raise WarmstartError("the extreme cold start needs friendships. Give --friends, or another --protocol.")
    drawn = (data.activity > 0) & (data.activity < EXTREME_UNDER)
    if not drawn.any():
        raise WarmstartError(
            f"no user has from 1 to {EXTREME_UNDER - 1} items, as the extreme cold start needs. "
            "Use --protocol newcomers, which hides users of every size."
        )
    train = _without_items_of(data, drawn & ~lacks_entries(data.friends))
    if validation:
        data, drawn = train, _validation_users(train, int(drawn.sum()), seed)
        train = _without_items_of(data, drawn)

    friends = usable_friends(data, train)
    relevant = last_items(data, ranks_by_time(data, seed), np.ones_like(data.activity))
    excluded = binary(relevant - relevant)
    # Someone whose friends are all as cold is still tested, and gets the fallback.
    scenario = Scenario.of(
        drawn, {"no friends": lacks_entries(data.friends)}, relevant, excluded, known=False, friends=friends
    )
    negatives = NegativePool.excluding(data.interactions, data.low_rated, split_rng(seed, "negatives"))
    return TrainTestSplit(seed, train, {"friends only": scenario}, negatives)


def usable_friends(data: Dataset, train: Dataset) -> Sparse:
    """Return each user's friends who have items in training."""
    return keep_entries(data.friends, train.activity[data.friends.indices] > 0)


def _hide_newcomers(data: Dataset, seed: int, purpose: str) -> tuple[Array, Dataset]:
    candidates = split_rng(seed, f"{purpose} newcomers").permutation(np.flatnonzero(data.activity))
    chosen = candidates[: min(MOST_HIDDEN, round(HIDDEN_SHARE * len(candidates)))]
    hidden = np.isin(np.arange(len(data.users)), chosen)
    return hidden, replace(_without_items_of(data, hidden), friends=unfriend(data.friends, chosen))


def _validation_users(data: Dataset, cold: int, seed: int) -> Array:
    """Choose the least active of the remaining users, since the test takes every user who is really cold."""
    candidates = split_rng(seed, "stand-ins").permutation(
        np.flatnonzero((data.activity > 0) & ~lacks_entries(data.friends))
    )
    count = min(max(cold, FEWEST_VALIDATION_USERS), round(HIDDEN_SHARE * len(candidates)))
    chosen = candidates[np.argsort(data.activity[candidates], kind="stable")[:count]]
    return np.isin(np.arange(len(data.users)), chosen)


def _without_items_of(data: Dataset, hidden: Array) -> Dataset:
    def others(matrix: Sparse) -> Sparse:
        return keep_entries(matrix, ~hidden[row_numbers(matrix)])

    return data.restricted_to(others(data.interactions), others(data.low_rated))
