"""The pairs of which events say more than the fitted log does, by user and by item."""

from collections.abc import Mapping
from typing import NamedTuple

from warmstart.data.dataset import Dataset
from warmstart.data.feedback import Preference, Row
from warmstart.events import INTERACTION, EventIndex, discard_nested

_NOTHING: Mapping[str, Preference] = {}


class PairChange(NamedTuple):
    user: int
    item: int
    """These two are indices in the data, or -1."""
    rows: list[Row]
    """These are all the pair's rows, in no order."""
    is_changed: bool
    """Whether what stands of them may have changed."""
    is_gain: bool
    """Whether all that has happened is that an item with users in the fit has one more."""


class RecentInteractions:
    """A pair's preference follows from its fitted rows, those of the user's guests, and its events."""

    def __init__(self, data: Dataset, events: EventIndex) -> None:
        self._data, self._events = data, events
        self._by_user: dict[str, dict[str, Preference]] = {}
        self._by_item: dict[str, dict[str, Preference]] = {}

    def of_user(self, user: str) -> Mapping[str, Preference]:
        return self._by_user.get(user, _NOTHING)

    def of_item(self, item: str) -> Mapping[str, Preference]:
        return self._by_item.get(item, _NOTHING)

    def rows(self, user: str, item: str) -> list[Row]:
        """All of a pair's rows, in no order."""
        return [row for part in self._parts(user, item, self._index(user), self._data.items.find(item)) for row in part]

    def update(self, user: str, item: str) -> PairChange:
        """Look at a pair's rows again."""
        data, before = self._data, self._by_user.get(user, _NOTHING).get(item)
        index, place = self._index(user), data.items.find(item)
        fitted, new = self._parts(user, item, index, place)
        rows = [*fitted, *new]
        if not new:
            discard_nested(self._by_user, user, item)
            discard_nested(self._by_item, item, user)
            return PairChange(index, place, rows, before is not None, False)
        rows.sort()
        preference, is_trained = data.feedback.preference(rows), place >= 0 and data.popularity.item(place) > 0
        self._by_user.setdefault(user, {})[item] = self._by_item.setdefault(item, {})[user] = preference
        is_gain = is_trained and before is None and not (fitted or self._events.guests_of(user)) and preference.is_like
        return PairChange(index, place, rows, preference != before or not is_trained, is_gain)

    def _parts(self, user: str, item: str, index: int, place: int) -> tuple[list[Row], set[Row]]:
        """Return the rows that the user had in the fit, and the others."""
        events, log, rows = self._events, self._data.log, set[Row]()
        fitted, latest = log.of_pair(index, place), events.find(INTERACTION, user, item)
        for event in events.history(latest) if latest else ():
            rows.update(self._data.feedback.rows_of(event))
        for guest in events.guests_of(user):
            rows.update(log.of_pair(self._index(guest), place))
        rows.difference_update(fitted)
        return fitted, rows

    def _index(self, user: str) -> int:
        return -1 if self._events.is_erased(user) else self._data.users.find(user)
