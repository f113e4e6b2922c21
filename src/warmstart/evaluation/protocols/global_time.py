"""One moment splits everyone's interactions into the past and the future."""

import numpy as np

from warmstart.arrays import Array, from_pairs, keep_entries
from warmstart.data.dataset import Dataset
from warmstart.data.splits import KNOWN_USER
from warmstart.errors import WarmstartError
from warmstart.evaluation.protocols.cold_start import usable_friends
from warmstart.evaluation.protocols.ordering import times_of
from warmstart.evaluation.split import Scenario, TrainTestSplit, lacks_entries

PAST_SHARE = 0.9


def latest_tenth(data: Dataset, seed: int, validation: bool) -> TrainTestSplit:
    """Validation splits the past in the same way. No seed changes either split."""
    times = times_of(data)
    if times is None:
        raise WarmstartError(
            "the time protocol needs times, and none were found. Name their column with --column time=NAME."
        )
    cut, end = _first_of_the_future(times), np.inf
    if validation:
        cut, end = _first_of_the_future(times[times < cut]), cut
    past = keep_entries(data.interactions, times < cut)
    future = keep_entries(data.interactions, (times >= cut) & (times < end))
    # Low ratings keep no times, so any of them could be from the future.
    train = data.restricted_to(past, from_pairs([], [], past.shape))

    new, skipped = lacks_entries(past), {"no items after the split": lacks_entries(future)}
    scenarios = {
        KNOWN_USER: Scenario.of(~new, skipped, future, past, known=True),
        "new user": Scenario.of(new, skipped, future, past, known=False, friends=usable_friends(data, train)),
    }
    notes = [f"{past.nnz:,} interactions come before the split and {future.nnz:,} after it."]
    if untimed := int(np.isnan(times).sum()):
        notes.append(f"Without a time, and so on neither side: {untimed:,}.")
    if data.friends.nnz:
        notes.append("All friendships are taken as known before it.")
    return TrainTestSplit(seed, train, scenarios, notes=(" ".join(notes),))


def _first_of_the_future(times: Array) -> float:
    """Equal times stay on one side, so the cut is the one that comes nearest to the share."""
    moments, counts = np.unique(times[~np.isnan(times)], return_counts=True)
    if len(moments) < 2:
        raise WarmstartError("there are too few different times to split at. Check the time column.")
    shares = np.cumsum(counts[:-1]) / counts.sum()
    return float(moments[1 + np.abs(shares - PAST_SHARE).argmin()])
