"""A model's users and items as events have left them. What an event touches is worked out when next asked for."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from warmstart.arrays import NO_INDICES, Array, marked, row
from warmstart.caching import cached_property
from warmstart.compute import forks
from warmstart.compute.garbage import collection_paused
from warmstart.data.catalogue import AddedItem, Catalogue
from warmstart.data.dataset import Dataset
from warmstart.data.merging import user_labels
from warmstart.data.privacy import Privacy
from warmstart.errors import warn
from warmstart.events import (
    ERASURE,
    FRIENDSHIP,
    IMPRESSION,
    INTERACTION,
    KINDS,
    MERGE,
    PRIVATE,
    PROFILE,
    RETURN,
    SETTING,
    Event,
    EventIndex,
    digest,
    discard_nested,
    retained_since,
)
from warmstart.online.impressions import Exposure, Impressions
from warmstart.online.interactions import RecentInteractions
from warmstart.online.items import ItemState
from warmstart.online.profiles import UserProfile
from warmstart.online.support import Support

if TYPE_CHECKING:
    from warmstart.online.live.feed import LiveFeed
    from warmstart.online.live.state import LiveState
    from warmstart.persistence.store.follower import StoreFollower
    from warmstart.persistence.store.store import Store

MOST_ACTIVE = 100
# A longer write is taken in so many events at a time, with queries answered in between.
STEP, INTERACTIONS_STEP = 50, 1000
MOST_UPDATED_USERS = 1000


class Snapshot(NamedTuple):
    """All of the state that a query needs but its people. It never changes, so it is used without a lock."""

    catalogue: Catalogue
    privacy: Privacy
    retired: Array
    support: Support
    degraded: bool
    """Whether the store failed to answer."""


class OnlineState:
    def __init__(self, data: Dataset, events: Iterable[Event], mark: str | None = None) -> None:
        """The data and the events have all that a store took up to the revision of this `mark`, if it knows that."""
        self._mark = mark
        self.data, self.events, self.lock = data, EventIndex(), threading.RLock()
        self.prepare_catalogue: Callable[[Catalogue], object] = len
        """A long write calls it with the next catalogue, before any query gets that."""
        self.has_recent = np.zeros(len(data.users), bool)
        """It is a mask of the trained users whose interactions events have overruled, and who are not erased."""
        self.is_merged = np.zeros(len(data.users), bool)
        """It is a mask of the users who have been merged into another."""
        self._named_by: dict[str, dict[str, bool]] = {}
        """Each attribute has the users whom events give it."""
        self._follower: StoreFollower | None = None
        self._feed: LiveFeed | None = None
        self._recent, self._profiles = RecentInteractions(data, self.events), dict[str, UserProfile]()
        self._impressions = Impressions(data, self.events, self._recent)
        self._items = ItemState(data, self.events, self._recent, self.profile)
        self._privacy = Privacy(private=data.users.blanks, erased=data.users.blanks)
        self._stale_users, self._stale_items = set[str](), set[str]()
        self._long_write = threading.Lock()
        self._refreshed_meanwhile: set[str] | None = None
        """During a long write, it holds the items that other writes have changed."""
        self.apply(events)
        self._refresh()
        forks.register(self)

    @property
    def store(self) -> "Store | None":
        return None if self._follower is None else self._follower.store

    @property
    def revision(self) -> int | None:
        """The store has been read up to this revision."""
        return None if self._follower is None else self._follower.applied

    def follow(self, store: "Store", *, adopt: bool) -> None:
        """With `adopt`, the store gets the events that only this model holds, or the next fit would lack them."""
        from warmstart.persistence.store.follower import StoreFollower

        missing = store.lacks(self.all_events())
        if adopt:
            store.adopt(missing)
        self.apply(missing)
        with collection_paused():
            self._follower = StoreFollower(store, self.apply, store.marked(self._mark) if self._mark else 0)

    def catch_up(self) -> bool:
        """Read the store's latest events, if there is a store. Return False if it does not answer."""
        return self._follower is None or self._follower.catch_up()

    def snapshot(self) -> Snapshot:
        """It has all the events that have been acknowledged, unless it is `degraded`."""
        degraded = not self.catch_up()
        with self.lock:
            self._refresh()
            return Snapshot(self._items.catalogue, self._privacy, self._items.retired, self._items.support, degraded)

    def live(self, build: Callable[[], "LiveState"]) -> "LiveFeed":
        """The live state is built when it is first asked for, and from then on follows every event."""
        with self.lock:
            if self._feed is None:
                from warmstart.online.live.feed import LiveFeed

                self._feed = LiveFeed(build(), self.events, self._recent)
                for event in self.events:
                    self._note(event)
                self._feed.refresh()
            return self._feed

    def _note(self, event: Event) -> None:
        if self._feed is not None:
            self._feed.note(event, self._users_with(event.subject) if event.kind in (ERASURE, RETURN) else ())

    def all_events(self) -> list[Event]:
        with self.lock:
            return list(self.events)

    def events_and_erased(self) -> tuple[list[Event], Array]:
        """All the events, and the indices of the users whom they erase, as of one moment."""
        self.catch_up()
        with self.lock:
            self._refresh_users()
            return list(self.events), self._privacy.erased

    def detached(self) -> "OnlineState":
        """A copy with the events up to now and no store, so that all the parts of a long job see the same."""
        if not self.catch_up():
            warn("the store did not answer, so the latest events may be missing.")
        return OnlineState(self.data, self.all_events())

    def record(self, events: Sequence[Event], erased: Sequence[str] = ()) -> None:
        """Take in new events, through the store if there is one. `erased` has the IDs behind their erasures."""
        if self._follower is not None:
            self._follower.write(events, erased, self._apply_in_steps if len(events) > STEP else None)
        else:
            with self.lock:
                self.apply(self.events.dated(events))

    def apply(self, events: Iterable[Event]) -> None:
        """Take in events that have been recorded already, and so have their times."""
        with self.lock:
            pairs, shown = dict[tuple[str, str], None](), set[tuple[str, str]]()
            for event in (change for given in events for change in chain(*self.events.apply(given))):
                if event.kind == INTERACTION:
                    pairs[event[1:3]] = None
                    continue
                self._note(event)
                if event.kind == IMPRESSION:
                    shown.add((event.subject, event.object))
                elif event.kind == MERGE:
                    self._stale_users.update(event.users)
                    self._stale_items.update(items := self._fitted_items(event.subject))
                    pairs |= dict.fromkeys((event.object, item) for item in items)
                elif event.kind in (ERASURE, RETURN):
                    for user in self._users_with(event.subject):
                        self._stale_users.add(user)
                        pairs |= dict.fromkeys((user, item) for item in self.events.of_subject(INTERACTION, user))
                elif event.kind == SETTING:
                    settings = {each.subject: each.parsed() for each in self.events.of_kind(SETTING)}
                    self._privacy = replace(self._privacy, **settings)
                elif event.kind == PROFILE:
                    if self.events.find(*event.key):
                        self._named_by.setdefault(event.object, {})[event.subject] = True
                    else:
                        discard_nested(self._named_by, event.object, event.subject)
                    self._stale_users.add(event.subject)
                elif event.kind != FRIENDSHIP:
                    (self._stale_users if event.kind == PRIVATE else self._stale_items).add(event.subject)
            for pair in pairs:
                self._update_pair(pair)
            for user, item in shown.union(pairs) if shown or self.events.subjects(IMPRESSION) else ():
                self._impressions.recount(user, item)

    def _update_pair(self, pair: tuple[str, str]) -> None:
        change, (user, item) = self._recent.update(*pair), pair
        if self._feed is not None:
            self._feed.note_change(pair, change if self.events.account_of(user) == user else change._replace(rows=[]))
        if change.is_gain and change.user >= 0 and self.data.activity.item(change.user):
            self._profiles.pop(user, None)
            self.has_recent[change.user] = True
        elif change.is_changed:
            self._stale_users.add(user)
        if change.is_gain:
            self._items.add_user(change.item)
        elif change.is_changed:
            self._stale_items.add(item)

    def fatigue(self, user: str | None, catalogue: Catalogue) -> Array | None:
        with self.lock:
            return self._impressions.fatigue(user, catalogue)

    def exposure(self, catalogue: Catalogue) -> Exposure:
        with self.lock:
            return self._impressions.exposure(catalogue)

    def expire_impressions(self) -> None:
        def expire(users: list[str]) -> None:
            for user in users:
                for item in {event.object for event in self.events.expire(user, retained_since())}:
                    self._impressions.recount(user, item)

        with self.lock:
            users = list(self.events.subjects(IMPRESSION))
        self._in_steps(users, expire)

    def profile(self, user: str) -> UserProfile:
        with self.lock:
            self._refresh_users()
            if (known := self._profiles.get(user := self.events.account_of(user))) is not None:
                return known
            profile = UserProfile.of(user, self.data, self.events, recent := self._recent.of_user(user))
            # Any ID can be asked about, so only those with events are cached.
            if recent:
                self._profiles[user] = profile
            return profile

    def knows(self, user: UserProfile) -> bool:
        with self.lock:
            events = self.events.of_user(user.id)
            return (
                user.index >= 0
                or bool(len(user.seen) or user.new_items)
                or any(not event.removed and event.kind != PRIVATE for event in events)
            )

    @property
    def user_attribute_names(self) -> set[str]:
        with self.lock:
            return {*self._named_by, *(self.data.user_attributes.names if self.data.user_attributes else ())}

    def labels_of(self, user: str) -> list[str]:
        """These are the user's attributes as they are now."""
        if not (self._named_by or self.data.user_attributes):
            return []
        with self.lock:
            return user_labels(user, self.data, self.events)

    def friendships_of(self, user: str) -> dict[str, bool]:
        """Whether each person is now the user's friend, where that may differ from what is stored."""
        with self.lock:
            ties = self.events.friendships_of(user, self.data.directed, self.data.latest_tie_row)
            return dict.fromkeys(self._friends_by_merge(user), True) | ties if self.events.subjects(MERGE) else ties

    def _friends_by_merge(self, user: str) -> Iterator[str]:
        """These are the stored friends of the user's guests, and the accounts of the user's stored friends."""
        data, events = self.data, self.events
        for id_ in (user, *events.guests_of(user)):
            if (index := data.users.find(id_)) >= 0 and not events.is_erased(id_):
                friends = row(data.friends, index)
                ids = map(data.users.__getitem__, friends[self.is_merged[friends] | (id_ != user)].tolist())
                yield from (events.account_of(friend) for friend in ids if not events.is_erased(friend))

    def users_with_events(self) -> set[str]:
        with self.lock:
            accounts = (merge.object for merge in self.events.of_kind(MERGE))
            return self.events.users_with_friendships().union(
                *map(self.events.subjects, (INTERACTION, PROFILE)), accounts
            )

    def cooccurrences(self, place: int, snapshot: Snapshot, skipped: str = "") -> Array:
        """For each item, how many of the people who now have the one at `place` have it too, one user aside."""
        data, catalogue = self.data, snapshot.catalogue
        stored = row(data.audiences, place) if place < len(data.items) else NO_INDICES
        stored = stored[~np.isin(stored, snapshot.privacy.erased) & (stored != data.users.find(skipped))]
        has_recent = self.has_recent[stored] | self.is_merged[stored]
        with self.lock:
            named = chain(map(data.users.__getitem__, stored[has_recent]), self._recent.of_item(catalogue[place]))
            updated = set(map(self.events.account_of, islice(named, MOST_UPDATED_USERS)))
        if self.events.subjects(MERGE):
            # An account's own row must not count beside its guest's.
            has_recent |= np.isin(stored, [*map(data.users.find, updated)])
        others = (self.profile(user).places_in(catalogue) for user in updated - {skipped})
        held = [data.interactions[stored[~has_recent]].indices, *(places for places in others if place in places)]
        return np.bincount(np.concatenate(held), minlength=len(catalogue))

    @cached_property
    def most_active(self) -> list[int]:
        """The most active users have the tastes that are nearest to everybody's."""
        order = np.argsort(-self.data.activity, kind="stable")[:MOST_ACTIVE]
        users: list[int] = order[self.data.activity[order] > 0].tolist()
        return users

    def prepare_erasures(self) -> None:
        """Do now what the first erasure would otherwise make queries wait for."""
        self._users_with(digest(""))
        with self.lock:
            self.events.prepare_erasures()

    @cached_property
    def _digests(self) -> tuple[Array, Array]:
        """The sorted digests of the model's users, and their indices."""
        digests = np.fromiter(map(digest, self.data.users), "S32", len(self.data.users))
        return np.sort(digests), np.argsort(digests)

    def _users_with(self, wanted: str) -> list[str]:
        digests, users = self._digests
        start, end = (np.searchsorted(digests, wanted.encode(), side) for side in ("left", "right"))
        return [self.data.users[user] for user in users[start:end].tolist()]

    def _fitted_items(self, user: str) -> list[str]:
        rows = self.data.log.of_user(self.data.users.find(user))
        return [self.data.items[item] for item in np.unique(self.data.log.items[rows]).tolist()]

    def _apply_in_steps(self, events: list[Event]) -> None:
        """Queries keep the present catalogue until the next is ready. Erasures and privacy marks come first."""
        pending, found = set[str](), dict[str, AddedItem | None]()

        def take(step: list[Event]) -> None:
            self._refresh()
            self.apply(step)
            self._refresh_users()
            if self._feed is not None:
                self._feed.refresh()
            pending.update(self._stale_items)
            self._stale_items.clear()

        with self._long_write:
            with self.lock:
                self._refreshed_meanwhile = meanwhile = set[str]()
            try:
                for kind in KINDS:
                    step = INTERACTIONS_STEP if kind in (INTERACTION, IMPRESSION) else STEP
                    self._in_steps([event for event in events if event.kind == kind], take, step)
                self._in_steps(
                    list(pending), lambda step: found.update(self._items.inspect(step, self._privacy.erased))
                )
                before = self._items.catalogue
                if (catalogue := before.changed(found)) is not before:
                    self.prepare_catalogue(catalogue)
                with self.lock:
                    self._items.install(catalogue)
                    self._stale_items |= meanwhile
                    pending.clear()
            finally:
                with self.lock:
                    self._refreshed_meanwhile = None
                    self._stale_items |= pending

    def _in_steps(self, parts: list[Any], work: Callable[[list[Any]], None], step: int = STEP) -> None:
        for start in range(0, len(parts), step):
            with self.lock:
                work(parts[start : start + step])
            # A lock goes to whoever asks first, so a waiting query needs this moment.
            time.sleep(0)

    def _refresh(self) -> None:
        self._refresh_users()
        if self._feed is not None:
            self._feed.refresh()
        if self._stale_items:
            self._items.update(self._stale_items, self._privacy.erased)
            if self._refreshed_meanwhile is not None:
                self._refreshed_meanwhile |= self._stale_items
            self._stale_items.clear()
        self._items.refresh()

    def _refresh_users(self) -> None:
        if not self._stale_users:
            return
        private, erased = dict[int, bool](), dict[int, bool]()
        for user in self._stale_users:
            # A newcomer's proxies follow from all their items, and take their place in the new ones' audiences.
            if (before := self._profiles.pop(user, None)) is not None and not before.is_trained:
                self._stale_items.update(before.new_items)
            if (index := self.data.users.find(user)) >= 0:
                is_erased = self.events.is_erased(user)
                self.is_merged[index] = self.events.account_of(user) != user
                private[index] = is_erased or self.events.is_private(user) or bool(self.is_merged[index])
                self.has_recent[index] = not is_erased and bool(self._recent.of_user(user))
                if self.events.erasure(user):
                    erased[index] = is_erased
                    self._stale_items.update(map(self.data.items.__getitem__, row(self.data.interactions, index)))
        if erased:
            added = self._items.catalogue.added
            self._stale_items.update(item for item, each in added.items() if erased.keys() & each.proxy_users)
        privacy = self._privacy
        self._privacy = replace(
            privacy, private=marked(privacy.private, private), erased=marked(privacy.erased, erased)
        )
        self._stale_users.clear()

    @contextmanager
    def across_fork(self) -> Iterator[None]:
        with self._long_write, self.lock, nullcontext() if self._feed is None else self._feed.state.lock.exclusive():
            yield
            if self._follower is not None:
                self._follower.after_fork()

    def __getstate__(self) -> tuple[Any, ...]:
        """Locks and connections cannot be copied, so a copy makes its own."""
        return self.data, self.all_events(), self._mark, self.store and self.store.location

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        data, events, mark, location = state
        OnlineState.__init__(self, data, events, mark)
        if location is not None:
            from warmstart.persistence.store.store import Store

            self.follow(Store(location, create=False), adopt=False)
