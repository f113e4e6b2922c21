"""A model's users and items as events have left them. What a fact touches is worked out again when next asked for."""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from warmstart.answering.arrivals import Arrival, arrival, as_additions
from warmstart.answering.person import Person
from warmstart.arrays import NO_INDICES, Array
from warmstart.data.additions import Additions, Catalogue
from warmstart.data.dataset import Dataset
from warmstart.data.live.ledger import ERASURE, FRIENDSHIP, INTERACTION, ITEM, PERSONAL, PRIVATE, RETURN, Fact, Ledger
from warmstart.errors import warn
from warmstart.models.base import Model
from warmstart.models.shelf import Shelf

if TYPE_CHECKING:
    from warmstart.data.live.store.feed import Feed

BUSIEST = 100


class Live:
    """Read it within `up_to_date`. What is read then never changes, so scoring needs no lock."""

    def __init__(self, model: Model, data: Dataset, added: Additions, facts: Iterable[Fact]) -> None:
        self.data, self.ledger, self.lock = data, Ledger(), threading.RLock()
        self._model = model
        self._feed: Feed | None = None
        self._people: dict[str, Person] = {}
        self._arrivals: dict[str, Arrival] = {}
        self._stale_users, self._stale_items, self._retired = set[str](), set[str](), set[str]()
        self.touched = np.zeros(len(data.users), bool)
        """The trained users who have interactions among the events, and whose stored ones are not erased."""
        self.private, self.erased, self.retired = NO_INDICES, NO_INDICES, NO_INDICES
        self.restock(added)
        self._apply(facts)
        self.settle()

    def follow(self, store: str | os.PathLike[str], *, create: bool, adopt: bool) -> None:
        """With `adopt`, the store gets the events that only this model holds, or the next fit would lack them."""
        from warmstart.data.live.store.facts import Store
        from warmstart.data.live.store.feed import Feed

        own, stored = [fact for fact in self.ledger if fact.kind != RETURN], Store(store, create=create)
        if adopt and own and (missing := stored.lacks(own)):
            stored.write(missing)
        self._feed = Feed(stored, self._apply)

    def refresh(self) -> bool:
        """Whether this is now up to date with its store, if it has one."""
        return self._feed is None or self._feed.refresh()

    @contextmanager
    def up_to_date(self) -> Iterator[bool]:
        """Holds the state still, and tells whether its store failed to answer."""
        degraded = not self.refresh()
        with self.lock:
            self.settle()
            yield degraded

    def snapshot(self) -> "Live":
        with self.up_to_date() as degraded:
            if degraded:
                warn("the store did not answer, so the latest events may be missing.")
            return Live(self._model, self.data, self.added, self.ledger)

    def without(self, facts: Iterable[Fact]) -> "Live":
        """A copy with no store, and no event about the things that these facts speak of."""
        things = {fact[:3] for fact in facts}
        return Live(self._model, self.data, self.added, (fact for fact in self.ledger if fact[:3] not in things))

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
                if fact.kind not in (*PERSONAL, ERASURE, RETURN):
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
                if (erased := self.ledger.voids(user)) or self.ledger.find(ERASURE, user):
                    marks[ERASURE][index] = erased
                    self._stale_items.update(item for item, each in self._arrivals.items() if index in each.stand_ins)
                self.touched[index] = not erased and bool(self.ledger.about(INTERACTION, user))
        self.private, self.erased = _marked(self.private, marks[PRIVATE]), _marked(self.erased, marks[ERASURE])
        self._stale_users.clear()

    def _settle_items(self) -> None:
        restocked, flags = False, dict[str, bool]()
        for item in self._stale_items:
            now = arrival(item, self._base, self.data, self.ledger, self.person, self.erased)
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

    @cached_property
    def busiest(self) -> list[int]:
        """The most active users, whose tastes are the nearest to everybody's."""
        order = np.argsort(-self.data.activity, kind="stable")[:BUSIEST]
        users: list[int] = order[self.data.activity[order] > 0].tolist()
        return users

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
            self.follow(store, create=False, adopt=False)


def _marked(indices: Array, flags: dict[int, bool]) -> Array:
    if not flags:
        return indices
    kept = indices[~np.isin(indices, list(flags))]
    return np.union1d(kept, [index for index, flag in flags.items() if flag]).astype(np.int32)
