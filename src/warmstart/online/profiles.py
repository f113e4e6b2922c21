"""A user as they are now: what the model was fitted on, changed by events."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from warmstart.arrays import NO_INDICES, Array, row, without
from warmstart.caching import cached_property
from warmstart.data.catalogue import Catalogue
from warmstart.data.dataset import Dataset
from warmstart.data.feedback import Preference
from warmstart.events import ADDED_VALUE, INTERACTION, EventIndex

PROXY_USERS, PROXY_SEARCH_STEPS = 16, 30_000


@dataclass(eq=False)
class UserProfile:
    id: str
    index: int
    """It is -1 for someone who is not in the model's data, or who was erased from it."""
    private: bool
    data: Dataset
    items: Array
    """These are their items among those that somebody had in the fit."""
    seen: Array
    """These trained items are never offered to them: their own, and those that they dislike."""
    lost: Array = field(default_factory=lambda: NO_INDICES)
    """They no longer have these stored items."""
    changed: bool = False
    """Whether `items` differs from what is stored."""
    new_items: Mapping[str, bool] = field(default_factory=dict)
    """It tells whether they like each item that they have met and that nobody had in the fit."""
    new_history: tuple[str, ...] = ()
    """These new items say something about their taste."""

    @classmethod
    def of(cls, id_: str, data: Dataset, events: EventIndex, recent: Mapping[str, Preference]) -> Self:
        index = -1 if events.is_erased(id_) else data.users.find(id_)
        stored = row(data.interactions, index) if index >= 0 else NO_INDICES
        low = row(data.low_rated, index) if index >= 0 and len(data.low_rated.indices) else NO_INDICES
        as_fitted = cls(
            id_, index, events.is_private(id_), data, stored, np.concatenate([stored, low]) if len(low) else stored
        )
        if not recent:
            return as_fitted
        items, seen, new_items = set(stored.tolist()), set(as_fitted.seen.tolist()), {}
        for item, preference in recent.items():
            seen.discard(place := data.items.find(item))
            if place >= 0 and data.popularity[place]:
                (items.add if preference.is_like else items.discard)(place)
                seen.update([place] * preference.is_met)
            elif preference.is_met:
                new_items[item] = preference.is_like
        added = {item for item, event in events.of_subject(INTERACTION, id_).items() if event.value == ADDED_VALUE}
        now = np.array(sorted(items), np.int32)
        return replace(
            as_fitted,
            items=now,
            seen=np.array(list(seen), np.int32),
            lost=without(stored, now),
            changed=not np.array_equal(now, stored),
            new_items=new_items,
            new_history=tuple(item for item, liked in new_items.items() if liked and item not in added),
        )

    def new_places(self, catalogue: Catalogue, items: Iterable[str] | None = None) -> Array:
        """The places of their new items that this catalogue has: by default, of those that they like."""
        if not self.new_items:
            return NO_INDICES
        items = (item for item, liked in self.new_items.items() if liked) if items is None else items
        places = np.array([catalogue.find(item) for item in items], np.int32)
        return places[places >= 0]

    def places_in(self, catalogue: Catalogue) -> Array:
        """The places of all the items that they like."""
        return np.concatenate([self.items, self.new_places(catalogue)]) if self.new_items else self.items

    @property
    def is_trained(self) -> bool:
        return self.index >= 0 and bool(self.data.activity[self.index])

    @cached_property
    def proxy_users(self) -> list[int]:
        """A trained user is their own proxy. Anyone else's are the trained users of the highest cosine, best first."""
        if self.is_trained or not len(self.items):
            return [self.index] * self.is_trained
        data = self.data
        rarest = self.items[np.argsort(data.popularity[self.items], kind="stable")]
        rarest = rarest[: 1 + np.searchsorted(data.popularity[rarest].cumsum(), PROXY_SEARCH_STEPS)]
        audiences = [row(data.audiences, item) for item in rarest.tolist()]
        users, shared = np.unique(np.concatenate(audiences), return_counts=True)
        best: list[int] = users[
            np.argsort(-shared / np.sqrt(data.activity[users]), kind="stable")[:PROXY_USERS]
        ].tolist()
        return best
