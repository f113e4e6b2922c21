"""The order in which a user is taken to have come by their items."""

from warmstart.arrays import Array, Sparse, keep_entries, row_numbers
from warmstart.data.dataset import Dataset
from warmstart.data.splits import places_in_rows
from warmstart.errors import WarmstartError
from warmstart.evaluation.exam import stream


def times_of(data: Dataset) -> Array | None:
    """One per interaction, or None without a time column. One that could not be read is refused here."""
    if data.time_fault is not None:
        raise WarmstartError(f"{data.time_fault} To go without times, give --column time= with no name.")
    return None if data.times is None else data.times.values


def places_by_time(data: Dataset, seed: int) -> Array:
    """Each interaction's place among its user's. Chance settles what times do not."""
    return places_in_rows(data.interactions, stream(seed, "order"), times_of(data))


def last_items(data: Dataset, places: Array, counts: Array) -> Sparse:
    """The last `counts[u]` items of each user u."""
    return keep_entries(data.interactions, places >= (data.activity - counts)[row_numbers(data.interactions)])
