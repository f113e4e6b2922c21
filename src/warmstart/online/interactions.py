"""The interactions among the events that overrule what the model was fitted on, by user and by item."""

from collections.abc import Mapping

from warmstart.data.dataset import Dataset
from warmstart.events import INTERACTION, Event, EventIndex, discard_nested


class RecentInteractions:
    """A pair is here if its latest event ranks after the last row that the fitted log has of it."""

    def __init__(self, data: Dataset, events: EventIndex) -> None:
        self._data, self._events = data, events
        self._by_user: dict[str, dict[str, Event]] = {}
        self._by_item: dict[str, dict[str, Event]] = {}

    def of_user(self, user: str) -> Mapping[str, Event]:
        return self._by_user.get(user, {})

    def of_item(self, item: str) -> Mapping[str, Event]:
        return self._by_item.get(item, {})

    def update(self, user: str, item: str) -> bool:
        """Look at a pair's events again, and return whether what holds of it has changed."""
        before, event = self.of_user(user).get(item), self._events.find(INTERACTION, user, item)
        if event is None or not self._overrules_log(event):
            discard_nested(self._by_user, user, item)
            discard_nested(self._by_item, item, user)
            return before is not None
        self._by_user.setdefault(user, {})[item] = self._by_item.setdefault(item, {})[user] = event
        return event != before

    def _overrules_log(self, event: Event) -> bool:
        data = self._data
        if event.time > data.log.latest_time or self._events.is_erased(event.subject):
            return True
        return data.log.is_overruled_by(event, data.users.find(event.subject), data.items.find(event.object))
