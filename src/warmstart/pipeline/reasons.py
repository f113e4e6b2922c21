"""Evidence for a list. It is read from the data, so it is true whichever model chose the items."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, Self

import numpy as np

from warmstart.arrays import NO_INDICES, Array, inverse, keep_entries, row, row_sizes
from warmstart.data.additions import Catalogue
from warmstart.data.attributes import name_and_value
from warmstart.data.batch import Guest, QueryBatch
from warmstart.data.dataset import Dataset
from warmstart.data.privacy import Privacy
from warmstart.models.base import Model
from warmstart.pipeline.holders import FEWEST_FOR_FRIENDS, FEWEST_SHARED
from warmstart.pipeline.lookup import Lookup
from warmstart.query import Reason

MOST_SHOWN = 3


class Evidence(NamedTuple):
    """What a list rests on."""

    user: int
    friends: Array
    guests: Mapping[str, Guest]
    """The friends whose items events have changed."""
    history: Array

    @classmethod
    def of(
        cls,
        lookup: Lookup,
        withheld: Array,
        batch: QueryBatch,
        query: int,
        basis: list[str],
        model: Model,
        catalogue: Catalogue,
    ) -> Self:
        friends, guests, history = NO_INDICES, dict[str, Guest](), NO_INDICES
        if "friends" in basis or ("user" in basis and model.social):
            guests = lookup.guests if batch.updated_friends_of(query) else {}
            friends = batch.friends_of(query)[: -len(guests) or None]
        if "history" in basis:
            history = lookup.history[catalogue.popularity[lookup.history] > 0]
        if lookup.asker and {"user", "history"} & set(basis) and {"user", "history"} & set(model.uses):
            history = np.union1d(history, lookup.asker.items)
        return cls(lookup.user, friends, guests, history[~np.isin(history, withheld)])


def reasons(
    items: Array, evidence: Evidence, data: Dataset, catalogue: Catalogue, privacy: Privacy
) -> Iterator[Reason]:
    """Items are places in the catalogue."""
    user, friends, guests, history = evidence
    absent = np.append(privacy.erased, user)
    audiences, others = (
        keep_entries(rows, ~np.isin(rows.indices, absent))
        for rows in (catalogue.audiences[items], catalogue.audiences[history])
    )
    shared, sizes = (audiences @ others.T).tocsr(), row_sizes(others)
    people = np.count_nonzero(data.activity)
    own_labels = {text for item in history.tolist() for text in catalogue.labels(item)}
    guests_with: dict[int, list[str]] = {}
    for id_, guest in guests.items():
        for item in (*guest.items.tolist(), *guest.added.tolist()):
            guests_with.setdefault(item, []).append(id_)
    for place, item in enumerate(items.tolist()):
        audience, led = row(audiences, place), row(shared, place)
        counts = shared.data[shared.indptr[place] : shared.indptr[place + 1]]
        above_chance = (counts >= FEWEST_SHARED) & (counts > sizes[led] / people * len(audience))
        strongest = np.lexsort((led, -counts * inverse(sizes[led], 0.5)))
        holders = [data.users[friend] for friend in np.intersect1d(audience, friends).tolist()]
        holders += guests_with.get(item, ())
        yield Reason(
            friend_count=len(holders) if privacy.name_friends or len(holders) >= FEWEST_FOR_FRIENDS else 0,
            friends=sorted(holders) if privacy.name_friends else None,
            history=[
                catalogue[each] for each in history[led[strongest[above_chance[strongest]][:MOST_SHOWN]]].tolist()
            ],
            attributes=["=".join(name_and_value(text)) for text in catalogue.labels(item) if text in own_labels],
        )
