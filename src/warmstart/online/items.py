"""The items as events have left them: which are new or retired, and how many people have each."""

from collections.abc import Callable, Iterable

from warmstart.arrays import NO_INDICES, Array, marked
from warmstart.data.catalogue import AddedItem, Catalogue
from warmstart.data.dataset import Dataset
from warmstart.data.merging import description, listed_description
from warmstart.events import EARLIEST, ITEM, EventIndex
from warmstart.online.interactions import RecentInteractions
from warmstart.online.profiles import UserProfile
from warmstart.online.support import Support, SupportCounter


class ItemState:
    """Its `catalogue`, `support` and `retired` are replaced and never changed, so a query can go on using them."""

    support: Support
    _is_support_stale: bool

    def __init__(
        self, data: Dataset, events: EventIndex, recent: RecentInteractions, profile: Callable[[str], UserProfile]
    ) -> None:
        self._data, self._events, self._recent, self._profile = data, events, recent, profile
        self._counter, self._retired_ids = (
            SupportCounter(data, events, recent),
            {data.items[item] for item in data.retired},
        )
        self.install(Catalogue(data, {}))

    def update(self, items: Iterable[str], erased: Array) -> None:
        found = self.inspect(items, erased)
        if (catalogue := self.catalogue.changed(found)) is not self.catalogue:
            self.install(catalogue)
        else:
            self._index()

    def inspect(self, items: Iterable[str], erased: Array) -> dict[str, AddedItem | None]:
        """Find what events now say of these items. Nothing shows until the next `update` or `install`."""
        found = {}
        for item in items:
            self._is_support_stale |= self._counter.recount(item)
            event = self._events.find(ITEM, item)
            if event is not None and event.time > EARLIEST and event.removed != (item in self._retired_ids):
                (self._retired_ids.add if event.removed else self._retired_ids.discard)(item)
                self._retirements[item] = event.removed
            found[item] = self._added(item, erased)
        return found

    def add_user(self, place: int) -> None:
        """This stands in for an `update` of an item that had users in the fit, and has one more. `refresh` shows it."""
        self._is_support_stale |= self._counter.add_user(place)

    def refresh(self) -> None:
        if self._is_support_stale:
            self.support, self._is_support_stale = self._counter.in_order_of(self.catalogue), False

    def install(self, catalogue: Catalogue) -> None:
        self.catalogue, self.retired = catalogue, NO_INDICES
        self._is_support_stale = True
        self._retirements: dict[str, bool] = dict.fromkeys(self._retired_ids, True)
        self._index()

    def _index(self) -> None:
        """Bring the counts and the retirements that have changed into the catalogue's order."""
        self.refresh()
        places = {self.catalogue.find(item): is_retired for item, is_retired in self._retirements.items()}
        places.pop(-1, None)
        self.retired, self._retirements = marked(self.retired, places), {}

    def _added(self, item: str, erased: Array) -> AddedItem | None:
        """The result is None where the dataset has all that there is to say."""
        data, place = self._data, self._data.items.find(item)
        described = description(item, place, data, self._events)
        is_as_listed = described == listed_description(place, data)
        if place >= 0 and data.popularity[place]:
            return None if is_as_listed else AddedItem(*described, [], [])
        recent = self._recent.of_item(item)
        is_named = not is_as_listed if place >= 0 else self._events.find(ITEM, item) is not None
        if not is_named and not any(each.is_met for each in recent.values()):
            return None
        users, proxies = set[int](), set[int]()
        for id_ in sorted(filter(lambda id_: recent[id_].is_like, recent)):
            if (index := data.users.find(id_)) >= 0 and data.activity[index] and not self._events.is_erased(id_):
                users.add(index)
                continue
            user = self._profile(id_)
            if user.index >= 0:
                users.add(user.index)
            if options := [each for each in user.proxy_users if each not in erased]:
                proxies.add(next((each for each in options if each not in proxies), options[0]))
        return AddedItem(*described, sorted(users), sorted(proxies - users))
