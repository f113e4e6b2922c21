"""A user as they are now: what the model was fitted on, changed by events."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from warmstart.arrays import NO_INDICES, Array, row
from warmstart.data.additions import Catalogue
from warmstart.data.dataset import Dataset
from warmstart.events import INTERACTION, Ledger

STAND_INS, STAND_IN_STEPS = 16, 30_000


@dataclass(frozen=True, eq=False)
class Person:
    id: str
    index: int
    """In the model's data, or -1 for someone who is not there, or who was erased from it."""
    items: Array
    """Their items among those that somebody had in training."""
    lost: Array
    """The stored items that they have no longer."""
    changed: bool
    """Whether `items` differs from what is stored."""
    seen: Array
    """Trained items that are never offered to them: their own, and those that they rated low."""
    new_items: dict[str, bool]
    """Whether they like each item that they have met and that nobody had in training."""
    added: frozenset[str]
    """Those of them that `add_items` gave them, which say nothing about their taste."""
    private: bool
    _data: Dataset

    @classmethod
    def of(cls, id_: str, data: Dataset, ledger: Ledger) -> Self:
        index = -1 if ledger.voids(id_) else data.users.find(id_)
        stored, low = (
            row(matrix, index) if index >= 0 else NO_INDICES for matrix in (data.interactions, data.low_rated)
        )
        private = ledger.is_private(id_)
        if not (facts := ledger.about(INTERACTION, id_)):
            return cls(
                id_, index, stored, NO_INDICES, False, np.concatenate([stored, low]), {}, frozenset(), private, data
            )
        items, seen, new_items = set(stored.tolist()), {*stored.tolist(), *low.tolist()}, {}
        for item, fact in facts.items():
            place, liked = data.items.find(item), fact.is_liking(data.min_rating)
            seen.discard(place)
            if place >= 0 and data.popularity[place]:
                (items.add if liked else items.discard)(place)
                seen.update(() if fact.removed else [place])
            elif not fact.removed:
                new_items[item] = liked
        now, barred = np.array(sorted(items), np.int32), np.array(list(seen), np.int32)
        changed = not np.array_equal(now, stored)
        added = frozenset(item for item in new_items if facts[item].is_added)
        return cls(id_, index, now, np.setdiff1d(stored, now), changed, barred, new_items, added, private, data)

    def new_places(self, catalogue: Catalogue, items: Iterable[str] | None = None) -> Array:
        """Of their new items that this catalogue has: by default, those that they like."""
        items = (item for item, liked in self.new_items.items() if liked) if items is None else items
        places = np.array([catalogue.find(item) for item in items], np.int32)
        return places[places >= 0]

    def places_in(self, catalogue: Catalogue) -> Array:
        """Of all that they like."""
        return np.append(self.items, self.new_places(catalogue))

    @property
    def is_trained(self) -> bool:
        return self.index >= 0 and bool(self._data.activity[self.index])

    @cached_property
    def stand_ins(self) -> list[int]:
        """The trained users who can speak for this one, the best first: themselves, or those with the likest items."""
        if self.is_trained or not len(self.items):
            return [self.index] * self.is_trained
        data = self._data
        rarest = self.items[np.argsort(data.popularity[self.items], kind="stable")]
        rarest = rarest[: 1 + np.searchsorted(data.popularity[rarest].cumsum(), STAND_IN_STEPS)]
        audiences = [row(data.audiences, item) for item in rarest.tolist()]
        users, shared = np.unique(np.concatenate(audiences), return_counts=True)
        best: list[int] = users[np.argsort(-shared / np.sqrt(data.activity[users]), kind="stable")[:STAND_INS]].tolist()
        return best
