"""Events reach the live state through here, by way of the rows of the pairs that they touch."""

import math
import zlib
from collections.abc import Iterable
from functools import partial
from itertools import product

import numpy as np

from warmstart.arrays import NO_INDICES, Array, ranges, row
from warmstart.data.catalogue import Catalogue
from warmstart.data.ids import IdMap
from warmstart.data.log import InteractionLog
from warmstart.data.merging import description, user_labels
from warmstart.data.views import LogViews, PairStates
from warmstart.events import (
    ATTRIBUTE,
    FRIENDSHIP,
    INTERACTION,
    ITEM,
    MERGE,
    PAIRS,
    PRIVATE,
    PROFILE,
    TITLE,
    Event,
    EventIndex,
)
from warmstart.online.interactions import PairChange, RecentInteractions
from warmstart.online.live.adjacency import Adjacency
from warmstart.online.live.clock import scrambled
from warmstart.online.live.query import LiveQuery
from warmstart.online.live.state import LiveState


class _Numbers:
    """It numbers the IDs that the dataset lacks, after those that it has."""

    def __init__(self, fitted: IdMap) -> None:
        self._fitted, self.first, self.of_id, self.ids = fitted, len(fitted), dict[str, int](), list[str]()

    def id_of(self, number: int) -> str:
        return self._fitted[number] if number < self.first else self.ids[number - self.first]

    def __len__(self) -> int:
        return self.first + len(self.ids)

    def add(self, id_: str) -> int:
        if id_ not in self.of_id:
            self.of_id[id_] = len(self)
            self.ids.append(id_)
        return self.of_id[id_]

    def forget(self, id_: str) -> None:
        if (number := self.of_id.pop(id_, None)) is not None:
            self.ids[number - self.first] = ""

    def hashes(self, start: int) -> Array:
        """They follow from the IDs, so they are the same in whatever order those came."""
        texts = (id_.encode(errors="surrogatepass") for id_ in self.ids[start - self.first :])
        return scrambled(np.fromiter(map(zlib.crc32, texts), np.uint32))


class LiveFeed:
    """What an event touches is noted at once, and worked out by the next `refresh`."""

    def __init__(self, state: LiveState, events: EventIndex, recent: RecentInteractions) -> None:
        self.state, self._data, self._events, self._recent = state, state.data, events, recent
        self._users, self._items = _Numbers(state.data.users), _Numbers(state.data.items)
        self._pairs, self._ties = dict[tuple[str, str], PairChange | None](), dict[tuple[str, ...], None]()
        self._marked, self._replaced, self._described = set[str](), set[str](), set[str]()
        self._profiled, self.query = set[str](), partial(LiveQuery.of, state)
        self._placed: tuple[list[str] | None, Array, Array] = None, NO_INDICES, NO_INDICES

    def note(self, event: Event, erased: Iterable[str] = ()) -> None:
        """`erased` has the dataset's users whom an erasure or a return is about."""
        if event.kind == INTERACTION:
            self._pairs[event.subject, event.object] = None
        elif event.kind == FRIENDSHIP:
            self._ties[tuple(sorted(event.users))] = None
        elif event.kind in (ITEM, TITLE, ATTRIBUTE):
            self._described.add(event.subject)
        elif event.kind == PROFILE:
            self._profiled.add(event.subject)
        elif event.kind in (PRIVATE, MERGE):
            self._marked.update(event.users)
        self._replaced.update(erased, event.users if event.kind == MERGE else ())

    def note_change(self, pair: tuple[str, str], change: PairChange) -> None:
        """This spares `refresh` a second look at the pair."""
        self._pairs[pair] = change

    def user_number(self, user: str) -> int:
        """It is -1 for someone of whom the state knows nothing."""
        index = self._fitted(user)
        return index if index >= 0 else self._users.of_id.get(user, -1)

    def item_id(self, number: int) -> str:
        return self._items.id_of(number)

    def item_numbers(self, catalogue: Catalogue) -> tuple[Array, Array]:
        """Return the number of the item at each place in the catalogue, and each number's place or -1."""
        placed = self._placed
        if placed[0] is not catalogue.unlisted:
            added = np.array([self._items.of_id[item] for item in catalogue.unlisted], np.int32)
            numbers = np.append(np.arange(len(self._data.items), dtype=np.int32), added)
            places = np.full(numbers.max(initial=0) + 2, -1, np.int32)
            places[numbers] = np.arange(len(numbers))
            self._placed = placed = catalogue.unlisted, numbers, places
        return placed[1:]

    def refresh(self) -> None:
        if not (self._pairs or self._ties or self._marked or self._replaced or self._described or self._profiled):
            return
        with self.state.lock.exclusive():
            for user in self._replaced:
                self._note_all_of(user)
                self._note_events_of(user)
            erased = map(self._data.users.find, filter(self._events.is_erased, self._replaced))
            if numbers := [number for number in erased if number >= 0]:
                self._empty(np.array(numbers, np.int32))
            users, items = len(self._users), len(self._items)
            pairs, ties = self._pair_states(), self._tie_states()
            described = np.array([*map(self._add_item, self._described)], np.int32)
            profiles = self._profiles()
            self.state.reserve(len(self._users), len(self._items))
            self.state.user_hashes[users : len(self._users)] = self._users.hashes(users)
            self.state.item_hashes[items : len(self._items)] = self._items.hashes(items)
            if len(pairs.users):
                self.state.set_pairs(pairs)
            if len(ties):
                self.state.set_ties(ties[:, 0].copy(), ties[:, 1].copy(), ties[:, 2] > 0)
            if len(described):
                data = self._data
                texts = [description(item, data.items.find(item), data, self._events) for item in self._described]
                self.state.set_descriptions(described, texts)
            if profiles:
                self.state.set_profiles(np.array([*profiles], np.int32), [*profiles.values()])
            self._mark({*self._marked, *self._users.ids[users - self._users.first :]})
            self._forget_erased({user for user, _ in self._pairs}.union(*self._ties, self._profiled))
        for noted in (self._pairs, self._ties, self._marked, self._replaced, self._described, self._profiled):
            noted.clear()

    def _fitted(self, user: str) -> int:
        return -1 if self._events.is_erased(user) else self._data.users.find(user)

    def _add_user(self, user: str) -> int:
        return number if (number := self.user_number(user)) >= 0 else self._users.add(user)

    def _add_item(self, item: str) -> int:
        return place if (place := self._data.items.find(item)) >= 0 else self._items.add(item)

    def _note_all_of(self, user: str) -> None:
        """Note every pair and tie of someone who was erased or merged. An erased user's fitted rows are left out."""
        state, data, account_of = self.state, self._data, self._events.account_of
        ids = {user, account_of(user)}
        for number in (self._fitted(user), self._users.of_id.get(user, -1)):
            items = np.append(state.likes.by_user.row(number), state.dislikes.by_user.row(number))
            fitted, others = data.log.items[data.log.of_user(number)], state.ties.row(number)
            self._pairs |= dict.fromkeys(product(ids, map(self._items.id_of, np.union1d(items, fitted).tolist())))
            for other in map(self._users.id_of, others.tolist()):
                self._ties |= dict.fromkeys(tuple(sorted(pair)) for pair in product(ids, {other, account_of(other)}))

    def _empty(self, users: Array) -> None:
        state = self.state

        def entries(lists: Adjacency) -> tuple[Array, Array]:
            return np.repeat(users, lists.sizes[users]), lists.columns[ranges(lists.starts[users], lists.sizes[users])]

        for pairs in (state.likes, state.dislikes):
            state.set_pairs(PairStates.without_opinion(*entries(pairs.by_user)))
        state.set_profiles(users, [[]] * len(users))
        owners, others = entries(state.ties)
        state.set_ties(owners, others, np.zeros(len(owners), bool))

    def _note_events_of(self, user: str) -> None:
        for event in self._events.of_user(user):
            if event.kind in PAIRS:
                self.note(event)

    def _pair_states(self) -> PairStates:
        rows, emptied = [], []
        for (user, item), known in self._pairs.items():
            if known is None or self._replaced:
                own = self._recent.rows(user, item) if self._events.account_of(user) == user else []
                known = PairChange(-1, -1, own, True, False)
            if known.rows:
                number = known.user if known.user >= 0 else self._add_user(user)
                place = known.item if known.item >= 0 else self._add_item(item)
                for time, undoes, code, value in known.rows:
                    known_value = value if value > -math.inf else math.nan
                    rows.append((number, place, time, -code if undoes else code, known_value))
            elif (number := self.user_number(user)) >= 0:
                emptied.append((number, self._add_item(item)))
        log = InteractionLog.of(*(zip(*rows, strict=True) if rows else ((), ())))
        states = LogViews(log, self._data.feedback, (len(self._users), len(self._items))).pair_states()
        if not emptied:
            return states
        nothing = PairStates.without_opinion(*np.array(emptied, np.int32).T)
        return PairStates(*map(np.append, states, nothing))

    def _profiles(self) -> dict[int, list[str]]:
        events, profiles = self._events, {}
        for user in self._profiled | self._replaced:
            labels = user_labels(user, self._data, events) if events.account_of(user) == user else []
            if (number := self._add_user(user) if labels else self.user_number(user)) >= 0:
                profiles[number] = labels
        return profiles

    def _tie_states(self) -> Array:
        """Each row has two users' numbers, and whether they are tied."""
        states = []
        for user, other in self._ties:
            holds = user != other and (self._names(user, other) or self._names(other, user))
            numbers = [*map(self._add_user if holds else self.user_number, (user, other))]
            if min(numbers) >= 0 and user != other:
                states.append((*numbers, holds))
        return np.array(states, np.int32).reshape(-1, 3)

    def _names(self, user: str, other: str) -> bool:
        events = self._events
        if events.account_of(user) != user or events.account_of(other) != other:
            return False
        if (said := events.tie_between(user, other, self._data.directed, self._data.latest_tie_row)) is not None:
            return said
        ours, theirs = ([*map(self._fitted, (each, *events.guests_of(each)))] for each in (user, other))
        return any(friend in row(self._data.friends, index) for index in ours if index >= 0 for friend in theirs)

    def _mark(self, users: Iterable[str]) -> None:
        for user in users:
            if (number := self.user_number(user)) >= 0:
                self.state.is_private[number] = self._events.is_private(user)

    def _forget_erased(self, users: Iterable[str]) -> None:
        for user in filter(self._events.erasure, users):
            if not any(self._events.of_user(user)):
                self._users.forget(user)
