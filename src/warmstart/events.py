"""Events in the form that is stored, and the rules that order them. They can come in any order, and more than once."""

import hashlib
import json
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from warmstart.arrays import Array, Arrays

# These names and numbers are stored, so they must never change.
KINDS = (
    ERASURE,
    RETURN,
    MERGE,
    PRIVATE,
    SETTING,
    INTERACTION,
    FRIENDSHIP,
    ITEM,
    TITLE,
    ATTRIBUTE,
    PROFILE,
    IMPRESSION,
) = (
    "erasure",
    # Only a model holds this kind. It was fitted after the erasure of this time, on what the user has done since.
    "return",
    # Its subject is a guest, and its object is the account that has taken over the guest's events.
    "merge",
    "private",
    "setting",
    "interaction",
    "friendship",
    "item",
    "title",
    "attribute",
    # It is one attribute of a user.
    "profile",
    # A user was shown an item. Its value is the request's ID, if it has one. No fit reads it, and it expires.
    "impression",
)
PERSONAL = INTERACTION, FRIENDSHIP, PRIVATE, MERGE, PROFILE, IMPRESSION
BETWEEN_USERS = FRIENDSHIP, MERGE
PAIRS = INTERACTION, FRIENDSHIP
REPEATABLE = *PAIRS, IMPRESSION
"""Every event of these kinds is kept. Of the other kinds, only the latest about each thing is."""
SEEN_VALUE, ADDED_VALUE = '"seen"', '"added"'
"""A seen item is neither liked nor disliked. An added one has the user, but is not part of their history."""
UNTIMED = -(2**63)
EARLIEST = UNTIMED + 1
"""An event of this time is later only than a row without a time."""
RETENTION_DAYS = 30
"""Impressions, and the records of answers and of what they led to, are kept for so long."""
RETRY_DAYS = 14
"""For so long after an erasure, an undated event about the user is taken for a retry of an earlier one."""
_RETURNS_PRIVATE = '"private"'
"""An erasure has this value if its user has been marked private since. A mark would store their ID again."""
_NOTHING: Mapping[str, "Event"] = {}

Key: TypeAlias = tuple[str, str, str]
LatestRow: TypeAlias = Callable[[str, str], int]
"""It gives the time of two users' latest row in a table of friendships."""


def now() -> int:
    return time.time_ns() // 1000


def retained_since() -> int:
    return now() - RETENTION_DAYS * 86400 * 10**6


def digest(user: str) -> str:
    """An erasure names its user by this, so that no file and no store keeps the ID."""
    return hashlib.sha256(user.encode(errors="surrogatepass")).hexdigest()[:32]


class Event(NamedTuple):
    """Of two events with the same `key`, that of the higher `rank` holds."""

    kind: str
    subject: str
    """It is a user, an item or a setting. In an erasure or a return, it is the user's `digest`."""
    object: str
    """It is the item, the friend or the attribute's name, where the kind has one."""
    time: int
    """It counts microseconds since 1970, and is `UNTIMED` until an undated event is recorded."""
    removed: bool
    value: str = ""
    """It is JSON: a weight, or an object with `type`, `weight` and `rating`; a title, labels or a setting."""

    @property
    def key(self) -> Key:
        return self[:3]

    @property
    def rank(self) -> tuple[Any, ...]:
        """The later event holds. At one time the removal does, or of two privacy marks, the private one."""
        return self.time, self.removed != (self.kind == PRIVATE), self.value

    @property
    def users(self) -> tuple[str, ...]:
        return (self.subject, self.object) if self.kind in BETWEEN_USERS else (self.subject,) * (self.kind in PERSONAL)

    def parsed(self) -> Any:
        return json.loads(self.value) if self.value else None

    def interaction(self) -> tuple[str | None, float | None, float | None]:
        """Its type, weight and rating, as they were sent."""
        if isinstance(value := self.parsed(), dict):
            return value.get("type"), value.get("weight"), value.get("rating")
        return None, None if isinstance(value, str) else value, None

    @property
    def is_standing_tie(self) -> bool:
        return not self.removed and (not self.value or float(self.value) > 0)


class IndexChanges(NamedTuple):
    added: Sequence[Event] = ()
    dropped: Sequence[Event] = ()
    """These were erased, replaced, or moved to another user."""


def interaction_value(type_: str | None, weight: float | None, rating: float | None) -> str:
    if type_ is None and rating is None:
        return "" if weight is None else json.dumps(weight)
    parts = {"type": type_, "weight": weight, "rating": rating}
    return json.dumps({key: value for key, value in parts.items() if value is not None})


class EventIndex:
    """A set of events. Iterating gives them all, and a lookup gives the latest about each thing."""

    def __init__(self, events: Iterable[Event] = ()) -> None:
        self._latest: dict[str, dict[str, dict[str, Event]]] = {kind: {} for kind in KINDS}
        self._earlier: dict[Key, set[Event]] = {}
        self._by_object: dict[str, dict[str, dict[str, Event]]] = {kind: {} for kind in BETWEEN_USERS}
        self._digested, self._undigested = dict[str, str](), list[str]()
        for event in events:
            self.apply(event)

    def __iter__(self) -> Iterator[Event]:
        return (each for kind in KINDS for event in self.of_kind(kind) for each in self.history(event))

    def __contains__(self, event: Event) -> bool:
        return event == self.find(*event[:3]) or event in self._earlier.get(event.key, ())

    @property
    def _user_by_digest(self) -> dict[str, str]:
        """Only erasures need it, so the digests are taken when one comes."""
        while self._undigested:
            user = self._undigested.pop()
            self._digested[digest(user)] = user
        return self._digested

    def prepare_erasures(self) -> None:
        self._user_by_digest  # noqa: B018

    def of_kind(self, kind: str) -> Iterator[Event]:
        return (event for events in self._latest[kind].values() for event in events.values())

    def subjects(self, kind: str) -> Iterable[str]:
        return self._latest[kind].keys()

    def users_with_friendships(self) -> set[str]:
        return {*self._latest[FRIENDSHIP], *self._by_object[FRIENDSHIP]}

    def of_subject(self, kind: str, subject: str) -> Mapping[str, Event]:
        """The events are keyed by their object."""
        return self._latest[kind].get(subject, _NOTHING)

    def of_user(self, user: str) -> Iterator[Event]:
        for kind in PERSONAL:
            yield from self.of_subject(kind, user).values()
        for by_object in self._by_object.values():
            yield from by_object.get(user, _NOTHING).values()

    def account_of(self, user: str) -> str:
        """It is the ID itself, unless that has been merged into another."""
        return next(iter(self._latest[MERGE].get(user, ())), user)

    def guests_of(self, user: str) -> Iterable[str]:
        return self._by_object[MERGE].get(user, _NOTHING).keys()

    def redirected(self, event: Event) -> Event:
        """A guest's event is their account's."""
        if not self._latest[MERGE] or event.kind not in PERSONAL:
            return event
        subject = event.subject if event.kind == MERGE else self.account_of(event.subject)
        object_ = self.account_of(event.object) if event.kind in BETWEEN_USERS else event.object
        return event._replace(subject=subject, object=object_)

    def find(self, kind: str, subject: str, object_: str = "") -> Event | None:
        return self._latest[kind].get(subject, _NOTHING).get(object_)

    def erasure(self, user: str) -> Event | None:
        return self.find(ERASURE, digest(user)) if self._latest[ERASURE] else None

    def is_erased(self, user: str) -> bool:
        """Whether the model's data about this user is from before their erasure."""
        if (erasure := self.erasure(user)) is None:
            return False
        back = self.find(RETURN, erasure.subject)
        return back is None or back.time < erasure.time

    def is_private(self, user: str) -> bool:
        if (mark := self.find(PRIVATE, user)) is not None:
            return not mark.removed
        return (erasure := self.erasure(user)) is not None and erasure.value == _RETURNS_PRIVATE

    def friendships_of(self, user: str, directed: bool, latest_row: LatestRow) -> dict[str, bool]:
        """Whether each person whom an event ties to this user is now their friend."""
        others = (*self.of_subject(FRIENDSHIP, user), *(() if directed else self._by_object[FRIENDSHIP].get(user, ())))
        said = {other: self.tie_between(user, other, directed, latest_row) for other in others}
        return {other: holds for other, holds in said.items() if holds is not None}

    def tie_between(self, user: str, other: str, directed: bool, latest_row: LatestRow) -> bool | None:
        """Whether the other is now the user's friend, or None if no event since their latest row says."""
        said = self.find(FRIENDSHIP, user, other), None if directed else self.find(FRIENDSHIP, other, user)
        latest = max(filter(None, said), key=lambda each: (each.time, not each.is_standing_tie), default=None)
        return None if latest is None or latest.time < latest_row(user, other) else latest.is_standing_tie

    def accepts(self, event: Event) -> bool:
        """An event is refused if it is here already, if it is erased, or if it is outdated and need not be kept.

        So is a second merge of one guest, and what would tie a user to themselves.
        """
        event = self.redirected(event)
        if event.kind in BETWEEN_USERS and event.subject == event.object:
            return False
        if event.kind == MERGE and event.subject in self._latest[MERGE]:
            return False
        known = self.find(*event.key)
        is_new = known is None or (event not in self if event.kind in REPEATABLE else known.rank < event.rank)
        return is_new and all(each.time < event.time for each in self._erasures(event))

    def _is_first(self, event: Event) -> bool:
        """Most events are a pair's first interaction, on which no other event bears."""
        latest, user = self._latest, event.subject
        return (
            event.kind == INTERACTION
            and event.object not in latest[INTERACTION].get(user, _NOTHING)
            and user not in latest[MERGE]
            and not (latest[ERASURE] and digest(user) in latest[ERASURE])
        )

    def apply(self, event: Event) -> IndexChanges:
        if self._is_first(event):
            self._set_latest(event)
            return IndexChanges((event,), ())
        if not self.accepts(event := self.redirected(event)):
            return IndexChanges()
        if event.kind == MERGE:
            return self._merge(event)
        dropped = [old for latest in list(self._erased_by(event)) for old in self._erase(latest, event.time)]
        if (known := self.find(*event.key)) is not None and event.kind in REPEATABLE:
            earlier, known = sorted((known, event), key=lambda each: each.rank)
            self._earlier.setdefault(event.key, set()).add(earlier)
            self._set_latest(known)
            return IndexChanges([event])
        self._set_latest(event)
        return IndexChanges([event], dropped + ([known] if known else []))

    def _merge(self, merge: Event) -> IndexChanges:
        """The guest's events move to the account. A private guest makes it private, and a public one does nothing."""
        guest, account = merge.users
        marks = [Event(PRIVATE, account, "", merge.time, False)] * self.is_private(guest)
        added, dropped = [merge], [old for each in list(self.of_user(guest)) for old in self._erase(each, each.time)]
        self._set_latest(merge)
        for event in [*(each for each in dropped if each.kind != PRIVATE), *marks]:
            changes = self.apply(event)
            added += changes.added
            dropped += changes.dropped
        return IndexChanges(added, dropped)

    def dated(self, events: Iterable[Event]) -> Iterator[Event]:
        """Give a time to those without, and leave out what would bring an erased user back by mistake.

        Each must be applied before the next is drawn.
        """
        moment = now()
        for given in events:
            if self._is_first(given):
                yield Event(*given[:3], moment, *given[4:]) if given.time == UNTIMED else given
            else:
                yield from self._dated(self.redirected(given), moment)

    def _dated(self, given: Event, moment: int) -> Iterator[Event]:
        for event in self._with_same_person(given):
            erasures = [each for user in event.users if (each := self._fresh_erasure(user, moment))]
            if not erasures:
                yield self._stamped(event, moment) if event.time == UNTIMED else event
            elif event.kind == PRIVATE and (event.time == UNTIMED or event.time > erasures[0].time):
                yield from [] if event.removed else [erasures[0]._replace(value=_RETURNS_PRIVATE)]
            elif event.time != UNTIMED and not event.removed:
                yield event

    def _with_same_person(self, event: Event) -> list[Event]:
        """An erasure of one of a person's IDs is an erasure of them all."""
        if event.kind != ERASURE or (user := self._user_by_digest.get(event.subject)) is None:
            return [event]
        account = self.account_of(user)
        merges = self._by_object[MERGE].get(account, _NOTHING).values()
        ids = {each for merge in merges if event.time == UNTIMED or merge.time <= event.time for each in merge.users}
        return [event._replace(subject=digest(each)) for each in sorted(ids)] if user in ids else [event]

    def _fresh_erasure(self, user: str, moment: int) -> Event | None:
        """An erasure is fresh while it is recent, and no interaction or friendship has shown that the user is back."""
        if (erasure := self.erasure(user)) is None or moment - erasure.time >= RETRY_DAYS * 86400 * 10**6:
            return None
        return None if any(each.kind != IMPRESSION for each in self.of_user(user)) else erasure

    def _stamped(self, event: Event, moment: int) -> Event:
        """An undated event comes after all that is known, whatever the clocks say, unless it repeats an addition."""
        known = self.find(*event.key)
        rivals = [*self._erasures(event), *self._erased_by(event)]
        reverse = self.find(FRIENDSHIP, event.object, event.subject) if event.kind == FRIENDSHIP else None
        if reverse is not None and reverse.is_standing_tie != event.is_standing_tie:
            rivals.append(reverse)
        if known is not None:
            is_addition = event.kind not in (PRIVATE, SETTING, ITEM) and not (known.removed or event.removed)
            is_addition &= event.kind != IMPRESSION or bool(event.value)
            says_less = not event.value and known.value[:1].isdigit() and float(known.value) > 0
            if is_addition and (event.value == known.value or says_less) and all(r.time < known.time for r in rivals):
                return known
            rivals.append(known)
        return event._replace(time=max([moment, *(rival.time + 1 for rival in rivals)]))

    def expire(self, user: str, until: int) -> list[Event]:
        """Drop the user's impressions up to this time, and return them."""
        return [
            old for latest in list(self.of_subject(IMPRESSION, user).values()) for old in self._erase(latest, until)
        ]

    def history(self, latest: Event) -> list[Event]:
        return [*self._earlier.get(latest.key, ()), latest]

    def _erasures(self, event: Event) -> Iterator[Event]:
        return filter(None, map(self.erasure, event.users))

    def _erased_by(self, event: Event) -> Iterable[Event]:
        user = self._user_by_digest.get(event.subject) if event.kind == ERASURE else None
        return () if user is None else self.of_user(user)

    def _erase(self, latest: Event, until: int) -> list[Event]:
        erased = [event for event in self.history(latest) if event.time <= until]
        if latest.time > until:
            self._earlier.get(latest.key, set()).difference_update(erased)
            return erased
        self._earlier.pop(latest.key, None)
        discard_nested(self._latest[latest.kind], latest.subject, latest.object)
        if latest.kind in BETWEEN_USERS:
            discard_nested(self._by_object[latest.kind], latest.object, latest.subject)
        return erased

    def _set_latest(self, event: Event) -> None:
        if not (of_subject := self._latest[event.kind].setdefault(event.subject, {})) or event.kind in BETWEEN_USERS:
            self._undigested += event.users
        of_subject[event.object] = event
        if event.kind in BETWEEN_USERS:
            self._by_object[event.kind].setdefault(event.object, {})[event.subject] = event


def discard_nested(table: dict[str, dict[str, Any]], outer: str, inner: str) -> None:
    if table.get(outer, {}).pop(inner, None) is not None and not table[outer]:
        del table[outer]


def setting(name: str, value: object) -> Event:
    return Event(SETTING, name, "", UNTIMED, False, json.dumps(value))


def events_to_arrays(events: Iterable[Event]) -> Arrays:
    ordered = sorted(events)
    return {"events": np.frombuffer(json.dumps(ordered).encode(), np.uint8)} if ordered else {}


def events_from_arrays(arrays: Mapping[str, Array]) -> tuple[Event, ...]:
    return tuple(Event(*fields) for fields in json.loads(arrays["events"].tobytes())) if "events" in arrays else ()
