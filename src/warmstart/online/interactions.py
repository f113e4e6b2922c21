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

    def update(self, user: str, item: str) -> bool:
        """Look at a pair's rows again, and return whether what stands of them has changed."""
        data, events, before = self._data, self._events, self.of_user(user).get(item)
        latest, place = events.find(INTERACTION, user, item), data.items.find(item)
        rows = {row for event in (events.history(latest) if latest else ()) for row in data.feedback.rows_of(event)}
        rows.update(row for guest in events.guests_of(user) for row in self._fitted(guest, place))
        if not (new := rows.difference(fitted := self._fitted(user, place))):
            discard_nested(self._by_user, user, item)
            discard_nested(self._by_item, item, user)
            return before is not None
        preference = data.feedback.preference(sorted([*fitted, *new]))
        self._by_user.setdefault(user, {})[item] = self._by_item.setdefault(item, {})[user] = preference
        return preference != before or place < 0 or not data.popularity[place]

    def _fitted(self, user: str, place: int) -> list[Row]:
        index = -1 if place < 0 or self._events.is_erased(user) else self._data.users.find(user)
        return [] if index < 0 else self._data.log.of_pair(index, place)
