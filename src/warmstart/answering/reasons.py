"""Evidence for a list. It is read from the data, so it is true whichever model chose the items."""

from collections.abc import Iterator

import numpy as np

from warmstart.arrays import Array, inverse, keep_entries, row, row_sizes
from warmstart.data.additions import Catalogue
from warmstart.data.attributes import name_and_value
from warmstart.data.dataset import Dataset
from warmstart.query import Reason

MOST_SHOWN = 3
# One shared user would be an accident, and would give away what one person has.
FEWEST_SHARED = 2


def reasons(
    items: Array, user: int, friends: Array, history: Array, data: Dataset, catalogue: Catalogue, name_friends: bool
) -> Iterator[Reason]:
    """`friends` and `history` are those that the model used. Items are places in the catalogue."""
    audiences = catalogue.audiences[items]
    audiences = keep_entries(audiences, audiences.indices != user)
    others = catalogue.audiences[history]
    others = keep_entries(others, others.indices != user)
    shared, sizes = (audiences @ others.T).tocsr(), row_sizes(others)
    people = np.count_nonzero(data.activity)
    own_labels = {text for item in history.tolist() for text in catalogue.labels(item)}
    for place, item in enumerate(items.tolist()):
        audience, led = row(audiences, place), row(shared, place)
        counts = shared.data[shared.indptr[place] : shared.indptr[place + 1]]
        above_chance = (counts >= FEWEST_SHARED) & (counts > sizes[led] / people * len(audience))
        strongest = np.lexsort((led, -counts * inverse(sizes[led], 0.5)))
        holders = np.intersect1d(audience, friends).tolist()
        yield Reason(
            friend_count=len(holders),
            friends=[data.users[friend] for friend in holders] if name_friends else None,
            history=[
                catalogue[each] for each in history[led[strongest[above_chance[strongest]][:MOST_SHOWN]]].tolist()
            ],
            attributes=["=".join(name_and_value(text)) for text in catalogue.labels(item) if text in own_labels],
        )
