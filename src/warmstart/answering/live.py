"""A model's users and items as events have left them. What a fact touches is worked out again when next asked for."""

import os
import threading
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from warmstart.answering.arrivals import Arrival, arrival, as_additions
from warmstart.answering.person import Person
from warmstart.arrays import NO_INDICES, Array
from warmstart.data.additions import Additions, Catalogue
from warmstart.data.dataset import Dataset
from warmstart.data.live.ledger import ERASURE, FRIENDSHIP, INTERACTION, ITEM, PERSONAL, PRIVATE, Fact, Ledger
from warmstart.models.base import Model
from warmstart.models.shelf import Shelf

if TYPE_CHECKING:
    from warmstart.data.live.store.feed import Feed


class Live:
    """Hold `lock` and call `settle` before reading. What is read then never changes, so scoring needs no lock."""

    def __init__(self, model: Model, data: Dataset, added: Additions, facts: Iterable[Fact]) -> None:
        self.data, self.ledger, self.lock = data, Ledger(), threading.RLock()
        self._model = model
        self._feed: Feed | None = None
        self._people: dict[str, Person] = {}
        self._arrivals: dict[str, Arrival] = {}
        self._stale_users, self._stale_items, self._retired = set[str](), set[str](), set[str]()
        self.touched = np.zeros(len(data.users), bool)
        """The trained users who have interactions among the events, and have never been erased."""
        self.private, self.erased, self.retired = NO_INDICES, NO_INDICES, NO_INDICES
        self.restock(added)
        self._apply(facts)

    def follow(self, store: str | os.PathLike[str], create: bool) -> None:
        from warmstart.data.live.store.facts import Store
        from warmstart.data.live.store.feed import Feed

        self._feed = Feed(Store(store, create=create), self._apply)

    def refresh(self) -> bool:
        """Whether this is now up to date with its store, if it has one."""
        return self._feed is None or self._feed.refresh()

    def record(self, facts: Sequence[Fact]) -> None:
        if self._feed is not None:
            self._feed.write(facts)
            return
        with self.lock:
            self._apply(self.ledger.dated(facts))

    def restock(self, added: Additions) -> None:
        """`added` are the items that were added without events."""
        with self.lock:
            self.added, self._base = added, Catalogue(self.data, added)
            self._stale_items |= {*added.items, *self._arrivals}
            self._arrivals.clear()
            self._stock(added)

    def _apply(self, facts: Iterable[Fact]) -> None:
        with self.lock:
            for fact in (change for given in facts for change in self.ledger.apply(given)):
                if fact.kind not in (*PERSONAL, ERASURE):
                    self._stale_items.add(fact.subject)
                elif fact.kind != FRIENDSHIP:
                    self._stale_users.add(fact.subject)
                if fact.kind == INTERACTION:
                    self._stale_items.add(fact.object)

    def settle(self) -> None:
        if self._stale_users:
            self._settle_users()
        if self._stale_items:
            self._settle_items()

    def _settle_users(self) -> None:
        marks: dict[str, dict[int, bool]] = {PRIVATE: {}, ERASURE: {}}
        for user in self._stale_users:
            # Someone's stand-ins speak for their new items too, and follow from all their items.
            if (before := self._people.pop(user, None)) is not None and not before.is_trained:
                self._stale_items.update(before.new_items)
            if (index := self.data.users.find(user)) >= 0:
                if (mark := self.ledger.find(PRIVATE, user)) is not None:
                    marks[PRIVATE][index] = not mark.removed
                if erased := self.ledger.find(ERASURE, user) is not None:
                    marks[ERASURE][index] = True
                self.touched[index] = not erased and bool(self.ledger.about(INTERACTION, user))
        self.private, self.erased = _marked(self.private, marks[PRIVATE]), _marked(self.erased, marks[ERASURE])
        self._stale_users.clear()

    def _settle_items(self) -> None:
        restocked, flags = False, dict[str, bool]()
        for item in self._stale_items:
            now = arrival(item, self._base, self.data, self.ledger, self.person)
            restocked |= now != self._arrivals.pop(item, None)
            if now is not None:
                self._arrivals[item] = now
            if (fact := self.ledger.find(ITEM, item)) is not None and fact.removed != (item in self._retired):
                flags[item] = fact.removed
                (self._retired.add if fact.removed else self._retired.discard)(item)
        self._stale_items.clear()
        if restocked:
            self._stock(as_additions(self._arrivals, self.data))
        else:
            self.retired = _marked(self.retired, {self.shelf.catalogue.find(item): flags[item] for item in flags})

    def _stock(self, added: Additions) -> None:
        self.shelf = Shelf(self._model, self.data, added)
        places = np.array([self.shelf.catalogue.find(item) for item in self._retired], np.int32)
        self.retired = places[places >= 0]

    def person(self, user: str) -> Person:
        if (known := self._people.get(user)) is not None:
            return known
        person = Person.of(user, self.data, self.ledger)
        # Any ID can be asked about, so only those with events are kept.
        if self.ledger.about(INTERACTION, user):
            self._people[user] = person
        return person

    def knows(self, person: Person) -> bool:
        return person.index >= 0 or any(not fact.removed for fact in self.ledger.naming(person.id))

    def __getstate__(self) -> tuple[Any, ...]:
        """Locks and connections cannot be copied, so a copy makes its own."""
        with self.lock:
            return self._model, self.data, self.added, list(self.ledger), self._feed and self._feed.store.location

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        *parts, store = state
        Live.__init__(self, *parts)
        if store is not None:
            self.follow(store, create=False)


def _marked(indices: Array, flags: dict[int, bool]) -> Array:
    if not flags:
        return indices
    kept = indices[~np.isin(indices, list(flags))]
    return np.union1d(kept, [index for index, flag in flags.items() if flag]).astype(np.int32)
