"""A model's catalogue as events have left it: new and retired items, and how many people have each."""

from collections.abc import Callable, Iterable, Mapping

from warmstart.arrays import NO_INDICES, Array, marked
from warmstart.data.dataset import Dataset
from warmstart.events import ITEM, Ledger
from warmstart.models.base import Model
from warmstart.models.shelf import Shelf
from warmstart.pipeline.arrivals import Arrival, arrival, as_additions
from warmstart.pipeline.holders import HolderCounts, Holders
from warmstart.pipeline.person import Person


class LiveItems:
    """Its `shelf`, `holders` and `retired` are replaced and never changed, so a query can go on using them."""

    shelf: Shelf
    holders: Holders
    retired: Array
    arrivals: dict[str, Arrival]

    def __init__(self, model: Model, data: Dataset, ledger: Ledger) -> None:
        self._model, self._data, self._ledger = model, data, ledger
        self._counts, self._retired_ids = HolderCounts(data, ledger), set[str]()
        self.install({}, self.shelf_of({}))

    def update(self, items: Iterable[str], person: Callable[[str], Person], erased: Array) -> None:
        found = self.inspect(items, person, erased)
        if any(each != self.arrivals.get(item) for item, each in found.items()):
            self.install(arrivals := self.merged(found), self.shelf_of(arrivals))
        else:
            self._index()

    def inspect(
        self, items: Iterable[str], person: Callable[[str], Person], erased: Array
    ) -> dict[str, Arrival | None]:
        """What events say of these items now. Nothing shows until the next `update` or `install`."""
        found = {}
        for item in items:
            self._are_counts_stale |= self._counts.recount(item)
            if (fact := self._ledger.find(ITEM, item)) is not None and fact.removed != (item in self._retired_ids):
                (self._retired_ids.add if fact.removed else self._retired_ids.discard)(item)
                self._retirements[item] = fact.removed
            found[item] = arrival(item, self._data, self._ledger, person, erased)
        return found

    def merged(self, found: Mapping[str, Arrival | None]) -> dict[str, Arrival]:
        return {item: each for item, each in {**self.arrivals, **found}.items() if each is not None}

    def shelf_of(self, arrivals: Mapping[str, Arrival]) -> Shelf:
        return Shelf(self._model, self._data, as_additions(arrivals, self._data))

    def install(self, arrivals: dict[str, Arrival], shelf: Shelf) -> None:
        self.arrivals, self.shelf, self.retired = arrivals, shelf, NO_INDICES
        self._are_counts_stale: bool = True
        self._retirements: dict[str, bool] = dict.fromkeys(self._retired_ids, True)
        self._index()

    def _index(self) -> None:
        """Bring the counts and the retirements that have changed into the catalogue's order."""
        catalogue = self.shelf.catalogue
        if self._are_counts_stale:
            self.holders, self._are_counts_stale = self._counts.in_order_of(catalogue), False
        places = {catalogue.find(item): is_retired for item, is_retired in self._retirements.items()}
        places.pop(-1, None)
        self.retired, self._retirements = marked(self.retired, places), {}
