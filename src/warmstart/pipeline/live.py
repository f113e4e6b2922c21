"""A model's users and items as events have left them. What a fact touches is worked out again when next asked for."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from warmstart.arrays import NO_INDICES, Array, marked, row
from warmstart.compute import forks
from warmstart.data.dataset import Dataset
from warmstart.data.privacy import Privacy
from warmstart.errors import warn
from warmstart.events import (
    ERASURE,
    INTERACTION,
    KINDS,
    PERSONAL,
    PRIVATE,
    RETURN,
    SETTING,
    Fact,
    Ledger,
    digest,
)
from warmstart.models.base import Model
from warmstart.models.shelf import Shelf
from warmstart.models.similarity import ItemSimilarity
from warmstart.pipeline.arrivals import Arrival
from warmstart.pipeline.holders import Holders
from warmstart.pipeline.live_items import LiveItems
from warmstart.pipeline.person import Person

if TYPE_CHECKING:
    from warmstart.persistence.store.facts import Store
    from warmstart.persistence.store.feed import Feed

BUSIEST = 100
# A longer write is taken in so many facts at a time, with queries answered in between.
STEP = 50
MOST_UPDATED_HOLDERS = 1000


class View(NamedTuple):
    """All that a query needs but its people. It never changes, so it is used without a lock."""

    shelf: Shelf
    similarity: ItemSimilarity
    privacy: Privacy
    retired: Array
    holders: Holders
    degraded: bool = False
    """Whether the store failed to answer."""


class Live:
    def __init__(self, model: Model, data: Dataset, facts: Iterable[Fact]) -> None:
        self.data, self.ledger, self.lock = data, Ledger(), threading.RLock()
        self._model = model
        self._feed: Feed | None = None
        self._people: dict[str, Person] = {}
        self._stale_users, self._stale_items = set[str](), set[str]()
        self._long_write = threading.Lock()
        self._settled_meanwhile: set[str] | None = None
        """During a long write, the items that other writes have changed."""
        self._items = LiveItems(model, data, self.ledger)
        self.touched = np.zeros(len(data.users), bool)
        """The trained users who have interactions among the events, and whose stored ones are not erased."""
        self._privacy = Privacy(private=data.users.blanks, erased=data.users.blanks)
        self._similarity = ItemSimilarity(model, data, self._items.shelf.catalogue, self._privacy.erased)
        self._apply(facts)
        self._settle()
        forks.register(self)

    @property
    def store(self) -> "Store | None":
        return None if self._feed is None else self._feed.store

    def follow(self, store: "Store", *, adopt: bool) -> None:
        """With `adopt`, the store gets the events that only this model holds, or the next fit would lack them."""
        from warmstart.persistence.store.feed import Feed

        missing = store.lacks(list(self.ledger))
        if adopt:
            store.adopt(missing)
        self._apply(missing)
        self._feed = Feed(store, self._apply)

    def refresh(self) -> bool:
        """Whether this is now up to date with its store, if it has one."""
        return self._feed is None or self._feed.refresh()

    def view(self) -> View:
        """With all the events that have been acknowledged, unless it is `degraded`."""
        return self.settled(degraded=not self.refresh())

    def settled(self, *, degraded: bool = False) -> View:
        """With the events that have been read so far."""
        with self.lock:
            self._settle()
            items, privacy = self._items, self._privacy
            if self._similarity.catalogue is not items.shelf.catalogue or self._similarity.erased is not privacy.erased:
                self._similarity = ItemSimilarity(self._model, self.data, items.shelf.catalogue, privacy.erased)
            return View(items.shelf, self._similarity, privacy, items.retired, items.holders, degraded)

    def snapshot(self) -> "Live":
        if not self.refresh():
            warn("the store did not answer, so the latest events may be missing.")
        return self.without(())

    def without(self, facts: Iterable[Fact]) -> "Live":
        """A copy with no store, and no event about the things that these facts speak of."""
        things = {fact[:3] for fact in facts}
        with self.lock:
            return Live(self._model, self.data, [fact for fact in self.ledger if fact[:3] not in things])

    def record(self, facts: Sequence[Fact], erased: Sequence[str] = ()) -> None:
        """`erased` has the IDs behind the erasures among the facts."""
        if self._feed is not None:
            self._feed.write(facts, erased, self._apply_in_steps if len(facts) > STEP else None)
            return
        with self.lock:
            self._apply(self.ledger.dated(facts))

    def person(self, user: str) -> Person:
        with self.lock:
            self._settle_users()
            if (known := self._people.get(user)) is not None:
                return known
            person = Person.of(user, self.data, self.ledger)
            # Any ID can be asked about, so only those with events are kept.
            if self.ledger.about(INTERACTION, user):
                self._people[user] = person
            return person

    def knows(self, person: Person) -> bool:
        with self.lock:
            facts = self.ledger.naming(person.id)
            return person.index >= 0 or any(not fact.removed and fact.kind != PRIVATE for fact in facts)

    def ties(self, user: str) -> dict[str, bool]:
        with self.lock:
            return self.ledger.ties(user, self.data.directed)

    def joined(self) -> set[str]:
        """Those who have interactions or friendships among the events."""
        with self.lock:
            return self.ledger.users()

    def shared_holders(self, place: int, view: View, asker: str = "") -> Array:
        """For each item, how many of the people who now have this one have it too, the asker aside."""
        data, catalogue = self.data, view.shelf.catalogue
        stored = row(data.audiences, place) if place < len(data.items) else NO_INDICES
        stored = stored[~np.isin(stored, view.privacy.erased) & (stored != data.users.find(asker))]
        is_touched = self.touched[stored]
        with self.lock:
            named = self.ledger.towards(INTERACTION, catalogue[place])
            updated = set(islice(chain(map(data.users.__getitem__, stored[is_touched]), named), MOST_UPDATED_HOLDERS))
        others = (self.person(user).places_in(catalogue) for user in updated - {asker})
        held = [data.interactions[stored[~is_touched]].indices, *(places for places in others if place in places)]
        return np.bincount(np.concatenate(held), minlength=len(catalogue))

    @cached_property
    def busiest(self) -> list[int]:
        """The most active users, whose tastes are the nearest to everybody's."""
        order = np.argsort(-self.data.activity, kind="stable")[:BUSIEST]
        users: list[int] = order[self.data.activity[order] > 0].tolist()
        return users

    @cached_property
    def _digests(self) -> tuple[Array, Array]:
        """Of the model's users, sorted, and their indices."""
        digests = np.fromiter(map(digest, self.data.users), "S32", len(self.data.users))
        return np.sort(digests), np.argsort(digests)

    def prepare(self) -> None:
        """Do now what the first erasure would otherwise make queries wait for."""
        self._users_with(digest(""))

    def _users_with(self, wanted: str) -> list[str]:
        digests, users = self._digests
        start, end = (np.searchsorted(digests, wanted.encode(), side) for side in ("left", "right"))
        return [self.data.users[user] for user in users[start:end].tolist()]

    def _apply(self, facts: Iterable[Fact]) -> None:
        with self.lock:
            for fact in (change for given in facts for change in self.ledger.apply(given)):
                if fact.kind in (ERASURE, RETURN):
                    self._stale_users.update(self._users_with(fact.subject))
                elif fact.kind == SETTING:
                    self._privacy = replace(self._privacy, **{fact.subject: fact.parsed()})
                elif fact.kind in (INTERACTION, PRIVATE):
                    self._stale_users.add(fact.subject)
                elif fact.kind not in PERSONAL:
                    self._stale_items.add(fact.subject)
                if fact.kind == INTERACTION:
                    self._stale_items.add(fact.object)

    def _apply_in_steps(self, facts: list[Fact]) -> None:
        """Queries keep the present catalogue until the next is ready. Erasures and privacy marks come first."""
        unsettled, found = set[str](), dict[str, Arrival | None]()

        def take(step: list[Fact]) -> None:
            self._settle()
            self._apply(step)
            self._settle_users()
            unsettled.update(self._stale_items)
            self._stale_items.clear()

        def inspect(step: list[str]) -> None:
            found.update(self._items.inspect(step, self.person, self._privacy.erased))

        with self._long_write:
            with self.lock:
                self._settled_meanwhile = meanwhile = set[str]()
            try:
                self._in_steps(sorted(facts, key=lambda fact: KINDS.index(fact.kind)), take)
                self._in_steps(list(unsettled), inspect)
                with self.lock:
                    before, arrivals, shelf = self._items.arrivals, self._items.merged(found), self._items.shelf
                if arrivals != before:
                    (shelf := self._items.shelf_of(arrivals)).prepare()
                with self.lock:
                    self._items.install(arrivals, shelf)
                    self._stale_items |= meanwhile
                    unsettled.clear()
            finally:
                with self.lock:
                    self._settled_meanwhile = None
                    self._stale_items |= unsettled

    def _in_steps(self, parts: list[Any], work: Callable[[list[Any]], None]) -> None:
        for start in range(0, len(parts), STEP):
            with self.lock:
                work(parts[start : start + STEP])
            # A lock goes to whoever asks first, so a waiting query needs this moment.
            time.sleep(0)

    def _settle(self) -> None:
        self._settle_users()
        if self._stale_items:
            self._items.update(self._stale_items, self.person, self._privacy.erased)
            if self._settled_meanwhile is not None:
                self._settled_meanwhile |= self._stale_items
            self._stale_items.clear()

    def _settle_users(self) -> None:
        if not self._stale_users:
            return
        private, erased = dict[int, bool](), dict[int, bool]()
        for user in self._stale_users:
            # Someone's stand-ins speak for their new items too, and follow from all their items.
            if (before := self._people.pop(user, None)) is not None and not before.is_trained:
                self._stale_items.update(before.new_items)
            if (index := self.data.users.find(user)) >= 0:
                is_erased = self.ledger.voids(user)
                private[index] = is_erased or self.ledger.is_private(user)
                self.touched[index] = not is_erased and bool(self.ledger.about(INTERACTION, user))
                if self.ledger.erasure(user):
                    erased[index] = is_erased
                    self._stale_items.update(map(self.data.items.__getitem__, row(self.data.interactions, index)))
        if erased:
            arrivals = self._items.arrivals
            self._stale_items.update(item for item, each in arrivals.items() if erased.keys() & each.stand_ins)
        privacy = self._privacy
        self._privacy = replace(
            privacy, private=marked(privacy.private, private), erased=marked(privacy.erased, erased)
        )
        self._stale_users.clear()

    @contextmanager
    def across_fork(self) -> Iterator[None]:
        with self._long_write, self.lock:
            yield
            if self._feed is not None:
                self._feed.after_fork()

    def __getstate__(self) -> tuple[Any, ...]:
        """Locks and connections cannot be copied, so a copy makes its own."""
        with self.lock:
            return self._model, self.data, list(self.ledger), self.store and self.store.location

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        *parts, location = state
        Live.__init__(self, *parts)
        if location is not None:
            from warmstart.persistence.store.facts import Store

            self.follow(Store(location, create=False), adopt=False)
