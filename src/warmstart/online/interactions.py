"""The pairs of which events say more than the fitted log does, by user and by item."""

from collections.abc import Mapping

from warmstart.data.dataset import Dataset
from warmstart.data.feedback import Preference, Row
from warmstart.events import INTERACTION, EventIndex, discard_nested


class RecentInteractions:
    """A pair's preference follows from its fitted rows, those of the user's guests, and its events."""

    def __init__(self, data: Dataset, events: EventIndex) -> None:
        self._data, self._events = data, events
        self._by_user: dict[str, dict[str, Preference]] = {}
        self._by_item: dict[str, dict[str, Preference]] = {}

    def of_user(self, user: str) -> Mapping[str, Preference]:
        return self._by_user.get(user, {})

    def of_item(self, item: str) -> Mapping[str, Preference]:
        return self._by_item.get(item, {})

    def rows(self, user: str, item: str) -> list[Row]:
        """All of a pair's rows, in no order."""
        return [row for part in self._parts(user, item, self._data.items.find(item)) for row in part]

    def update(self, user: str, item: str) -> bool:
        """Look at a pair's rows again, and return whether what stands of them has changed."""
        data, before, place = self._data, self.of_user(user).get(item), self._data.items.find(item)
        fitted, new = self._parts(user, item, place)
        if not new:
            discard_nested(self._by_user, user, item)
            discard_nested(self._by_item, item, user)
            return before is not None
        preference = data.feedback.preference(sorted([*fitted, *new]))
        self._by_user.setdefault(user, {})[item] = self._by_item.setdefault(item, {})[user] = preference
        return preference != before or place < 0 or not data.popularity[place]

    def _parts(self, user: str, item: str, place: int) -> tuple[list[Row], set[Row]]:
        """Return the rows that the user had in the fit, and the others."""
        events, rules, fitted = self._events, self._data.feedback, self._fitted(user, place)
        latest = events.find(INTERACTION, user, item)
        rows = {row for event in (events.history(latest) if latest else ()) for row in rules.rows_of(event)}
        rows.update(row for guest in events.guests_of(user) for row in self._fitted(guest, place))
        return fitted, rows.difference(fitted)

    def _fitted(self, user: str, place: int) -> list[Row]:
        index = -1 if place < 0 or self._events.is_erased(user) else self._data.users.find(user)
        return [] if index < 0 else self._data.log.of_pair(index, place)
