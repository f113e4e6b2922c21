"""The order in which a user is taken to have met their items."""

from warmstart.arrays import Array, Sparse, keep_entries, row_numbers
from warmstart.data.dataset import Dataset
from warmstart.data.splits import places_in_rows
from warmstart.errors import WarmstartError
from warmstart.evaluation.split import split_rng


def times_of(data: Dataset) -> Array | None:
    """Return each interaction's time, or None without a time column. An unreadable column is refused here."""
    if data.time_fault is not None:
        raise WarmstartError(f"{data.time_fault} To go without times, give --column time= with no name.")
    return None if data.times is None else data.times.values


def ranks_by_time(data: Dataset, seed: int) -> Array:
    """Return each interaction's rank among its user's. Equal or unknown times are ordered at random."""
    return places_in_rows(data.interactions, split_rng(seed, "order"), times_of(data))


def last_items(data: Dataset, ranks: Array, counts: Array) -> Sparse:
    """Return the last `counts[u]` items of each user u."""
    return keep_entries(data.interactions, ranks >= (data.activity - counts)[row_numbers(data.interactions)])
