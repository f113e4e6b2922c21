"""Items that were added to a fitted model, and the catalogue that they make with the trained ones."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp

from warmstart.arrays import Array, Sparse, binary, from_rows, row_sizes
from warmstart.data.attributes import Attributes
from warmstart.data.dataset import Dataset
from warmstart.data.ids import IdMap, Strings


@dataclass(frozen=True, eq=False)
class Additions:
    items: IdMap
    titles: Strings
    audiences: Sparse
    """Added items by the model's users."""
    low_rated: Sparse
    """Likewise: the users to whom each is never offered."""
    attributes: Attributes | None = None
    """All of each item's, with those that the dataset lists."""
    stand_ins: Sparse | None = None
    """Like `audiences`: trained users who speak for those who joined after the fit."""

    @cached_property
    def speakers(self) -> Sparse:
        return self.audiences if self.stand_ins is None else binary(self.audiences + self.stand_ins)

    @classmethod
    def none(cls, data: Dataset) -> Self:
        nobody = from_rows([], len(data.users))
        return cls(IdMap.of([]), Strings.of([]), nobody, nobody)


class Catalogue:
    """Numbers the added items after the dataset's, but for those which it lists, whose places they keep."""

    def __init__(self, data: Dataset, added: Additions) -> None:
        self._data, self.added = data, added
        self.places = np.array([data.items.find(item) for item in added.items], np.int64)
        """Of the added items."""
        unlisted = self.places < 0
        self.places[unlisted] = len(data.items) + np.arange(unlisted.sum())
        self.added_at = {place: index for index, place in enumerate(self.places.tolist())}
        self.popularity = np.pad(data.popularity, (0, unlisted.sum()))
        self.untrained = self.popularity[self.places] == 0
        """A mask of the added items. The others are only described anew."""
        self.popularity[self.places] += row_sizes(added.speakers)

    def __len__(self) -> int:
        return len(self.popularity)

    def __getitem__(self, place: int) -> str:
        return self.added.items[self.added_at[place]] if place in self.added_at else self._data.items[place]

    def find(self, id_: str) -> int:
        index = self.added.items.find(id_)
        return int(self.places[index]) if index >= 0 else self._data.items.find(id_)

    def title(self, place: int) -> str | None:
        given = self.added.titles[self.added_at[place]] if place in self.added_at else ""
        return given or (self._data.titles[place] if place < len(self._data.items) else "") or None

    def labels(self, place: int) -> list[str]:
        listed, added = self._data.attributes, self.added.attributes
        if added and place in self.added_at:
            return added.labels_of(self.added_at[place])
        return listed.labels_of(place) if listed and place < len(self._data.items) else []

    def having(self, label: str) -> Array:
        listed, added = self._data.attributes, self.added.attributes
        places = listed.having(label) if listed else self.places[:0]
        return np.append(places[~np.isin(places, self.places)], self.places[added.having(label)]) if added else places

    @cached_property
    def unlisted(self) -> list[str]:
        """The IDs of the items that come after the dataset's."""
        return [
            item for item, place in zip(self.added.items, self.places, strict=True) if place >= len(self._data.items)
        ]

    @cached_property
    def attribute_names(self) -> set[str]:
        return {name for source in (self._data, self.added) if source.attributes for name in source.attributes.names}

    @cached_property
    def order(self) -> Array:
        """Each item's row in a table of the dataset's items followed by the added ones."""
        rows = np.arange(len(self))
        rows[self.places[self.untrained]] = len(self._data.items) + np.flatnonzero(self.untrained)
        return rows

    @cached_property
    def audiences(self) -> Sparse:
        return sp.vstack([self._data.audiences, self.added.audiences], format="csr")[self.order]
