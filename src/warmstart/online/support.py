"""Each item's support, which is the number of people who have it now. The privacy limits rest on it."""

from itertools import filterfalse, islice
from typing import NamedTuple

import numpy as np

from warmstart.arrays import NO_INDICES, Array, row
from warmstart.data.catalogue import Catalogue
from warmstart.data.dataset import Dataset
from warmstart.events import EventIndex
from warmstart.online.interactions import RecentInteractions

MIN_COOCCURRENCE = 2
"""Two items are similar only if so many people have both."""
MIN_SUPPORT_FRIENDS = 3
"""An item that fewer people have gains nothing from the friends, and a reason counts no fewer friends."""
MIN_SUPPORT_HISTORY = 5
"""An item that fewer others have leads only to the items that `MIN_COOCCURRENCE` of them share."""
MIN_REACH = 20
"""So does a whole history whose items have fewer other users between them, if no friend is beside it."""
MIN_GROUP = 10
"""A profile counts only through attributes that so many other people share."""
SUPPORT_CAP = MIN_REACH + 1
"""A count stops here, since no limit asks for more."""


class Support(NamedTuple):
    """The counts follow the catalogue. Erased users and removed interactions do not count."""

    now: Array
    fitted: Array
    """It counts only the people from whom the model's scores follow."""


class SupportCounter:
    def __init__(self, data: Dataset, events: EventIndex, recent: RecentInteractions) -> None:
        self._data, self._events, self._recent = data, events, recent
        self._listed = np.tile(np.minimum(data.popularity, SUPPORT_CAP).astype(np.int8), (2, 1))
        self._unlisted, self._recounted = dict[str, int](), set[str]()
        self._placed: tuple[list[str] | None, Array] = None, NO_INDICES

    def recount(self, item: str) -> bool:
        """Return whether a count has changed."""
        data, recent = self._data, self._recent.of_item(item)
        place = data.items.find(item)
        stored = map(data.users.__getitem__, row(data.audiences, place)) if place >= 0 else iter(())
        fitted = set[str]()
        for user in map(self._events.account_of, filterfalse(self._events.is_erased, stored)):
            if user not in recent or recent[user].is_like:
                fitted.add(user)
            if len(fitted) == SUPPORT_CAP:
                break
        others = (user for user, each in recent.items() if each.is_like and user not in fitted)
        now = len(fitted) + len(list(islice(others, SUPPORT_CAP - len(fitted))))
        if place < 0:
            before, self._unlisted[item] = self._unlisted.get(item, 0), now
            self._recounted.add(item)
            return before != now
        counts = [now, len(fitted) if data.popularity[place] else now]
        is_changed = self._listed[:, place].tolist() != counts
        self._listed[:, place] = counts
        return bool(is_changed)

    def add_user(self, place: int) -> bool:
        """Count one more user of an item that had users in the fit, and return whether its count has changed."""
        if is_counted := (now := self._listed.item(0, place)) < SUPPORT_CAP:
            self._listed[0, place] = now + 1
        return bool(is_counted)

    def in_order_of(self, catalogue: Catalogue) -> Support:
        if self._placed[0] is not catalogue.unlisted:
            self._placed = (
                catalogue.unlisted,
                np.array([self._unlisted.get(item, 0) for item in catalogue.unlisted], np.int8),
            )
        added = self._placed[1]
        for item in filter(catalogue.added.__contains__, self._recounted):
            added[catalogue.find(item) - len(self._data.items)] = self._unlisted[item]
        self._recounted.clear()
        now, fitted = np.hstack([self._listed, [added, added]])
        return Support(now, np.minimum(fitted, np.minimum(catalogue.popularity, SUPPORT_CAP).astype(np.int8)))
