"""The items that can be listed: those of a dataset, and those that events have added or described since."""

from collections.abc import Callable, Mapping
from copy import copy
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse as sp

from warmstart.arrays import Array, Sparse, from_rows
from warmstart.caching import cached_property
from warmstart.data.attributes import Attributes, name_and_value
from warmstart.data.dataset import Dataset
from warmstart.data.merging import listed_description
from warmstart.data.quantities import dates_in, numbers_in

_QUANTITIES = WeakKeyDictionary[Attributes, dict[tuple[str, bool], Array]]()


class AddedItem(NamedTuple):
    """An item as events have left it. One that had users in the fit has none here, and is only described anew."""

    title: str
    labels: list[str]
    users: list[int]
    proxy_users: list[int]
    """These trained users take the place of its users of whom the model knows nothing."""

    @property
    def size(self) -> int:
        return len(self.users) + len(self.proxy_users)


class Catalogue:
    """An item's place is its index in the dataset. The items that the dataset lacks follow, in the order of IDs."""

    def __init__(self, data: Dataset, added: Mapping[str, AddedItem]) -> None:
        self.data, self.added = data, dict(sorted(added.items()))
        self.places = np.array([data.items.find(item) for item in self.added], np.int64)
        """It holds the place of each added item."""
        self.unlisted = [item for item, place in zip(self.added, self.places.tolist(), strict=True) if place < 0]
        self.places[self.places < 0] = len(data.items) + np.arange(len(self.unlisted))
        self.added_at = dict(zip(self.places.tolist(), self.added, strict=True))
        self._place_of = {item: place for place, item in self.added_at.items()}
        self.popularity = np.pad(data.popularity, (0, len(self.unlisted)))
        self.untrained = self.popularity[self.places] == 0
        """It is a mask of the added items that had no user in the fit."""
        self.popularity[self.places] += [each.size for each in self.added.values()]

    def changed(self, found: Mapping[str, AddedItem | None]) -> "Catalogue":
        """None takes an added item away. While the same items are added, the copy shares their places."""
        if not (found := {item: each for item, each in found.items() if each != self.added.get(item)}):
            return self
        kept = {item: each for item, each in found.items() if each is not None and item in self.added}
        if len(kept) < len(found):
            return Catalogue(self.data, {item: each for item, each in {**self.added, **found}.items() if each})
        result = copy(self)
        result.added, result.popularity = self.added | kept, self.popularity.copy()
        stale = ["added_audiences", "proxied_audiences", "audiences"]
        for item, each in kept.items():
            result.popularity[self._place_of[item]] += each.size - self.added[item].size
            stale += ["attribute_names", "_added_attributes"] * (each.labels != self.added[item].labels)
        for name in stale:
            vars(result).pop(name, None)
        return result

    @cached_property
    def added_audiences(self) -> Sparse:
        return from_rows([each.users for each in self.added.values()], len(self.data.users))

    @cached_property
    def proxied_audiences(self) -> Sparse:
        return from_rows([each.users + each.proxy_users for each in self.added.values()], len(self.data.users))

    def __len__(self) -> int:
        return len(self.popularity)

    def __getitem__(self, place: int) -> str:
        return self.added_at.get(place) or self.data.items[place]

    def find(self, id_: str) -> int:
        return self._place_of[id_] if id_ in self._place_of else self.data.items.find(id_)

    def title(self, place: int) -> str | None:
        return (self.added[self.added_at[place]].title if place in self.added_at else self.data.titles[place]) or None

    def labels(self, place: int) -> list[str]:
        if place in self.added_at:
            return self.added[self.added_at[place]].labels
        return listed_description(place, self.data)[1]

    def having(self, label: str) -> Array:
        return self._joined(lambda attributes: attributes.having(label))

    def within(self, name: str, low: float, high: float, are_dates: bool) -> Array:
        """The items that have a number, or a date, of this attribute from `low` to `high`."""

        def find(attributes: Attributes) -> Array:
            values = _quantities(attributes, name, are_dates)
            return attributes.having_any(
                attributes.span(name).start + np.flatnonzero((values >= low) & (values <= high))
            )

        return self._joined(find)

    def has_quantities(self, name: str, are_dates: bool) -> bool:
        tables = filter(None, (self.data.attributes, self._added_attributes))
        return any(not np.isnan(_quantities(each, name, are_dates)).all() for each in tables)

    def _joined(self, find: Callable[[Attributes], Array]) -> Array:
        listed = find(self.data.attributes) if self.data.attributes else self.places[:0]
        return np.append(listed[~np.isin(listed, self.places)], self.places[find(self._added_attributes)])

    @cached_property
    def attribute_names(self) -> set[str]:
        return self._added_attributes.names | (self.data.attributes.names if self.data.attributes else set())

    @cached_property
    def order(self) -> Array:
        """Each item's row in a table of the dataset's items followed by the added ones."""
        rows = np.arange(len(self))
        rows[self.places[self.untrained]] = len(self.data.items) + np.flatnonzero(self.untrained)
        return rows

    @cached_property
    def audiences(self) -> Sparse:
        return sp.vstack([self.data.audiences, self.added_audiences], format="csr")[self.order]

    @cached_property
    def _added_attributes(self) -> Attributes:
        return Attributes.of([each.labels for each in self.added.values()])


def _quantities(attributes: Attributes, name: str, are_dates: bool) -> Array:
    """Each label of the attribute has its number or NaN. They are kept for as long as the attributes are."""
    known = _QUANTITIES.setdefault(attributes, {})
    if (name, are_dates) not in known:
        values = [name_and_value(attributes.labels[place])[1] for place in attributes.span(name)]
        known[name, are_dates] = (dates_in if are_dates else numbers_in)(values)
    return known[name, are_dates]
