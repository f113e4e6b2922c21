"""Events in the form that is stored, and the rules that order them. They can come in any order, and more than once."""

import hashlib
import json
import math
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from warmstart.arrays import Array, Arrays

# These names and numbers are stored, so they must never change.
KINDS = ERASURE, RETURN, PRIVATE, SETTING, INTERACTION, FRIENDSHIP, ITEM, TITLE, ATTRIBUTE = (
    "erasure",
    # Only a model holds this kind. It was fitted after the erasure of this time, on what the user has done since.
    "return",
    "private",
    "setting",
    "interaction",
    "friendship",
    "item",
    "title",
    "attribute",
)
PERSONAL = INTERACTION, FRIENDSHIP, PRIVATE
PAIRS = INTERACTION, FRIENDSHIP
"""Every event of these kinds is kept. Of the other kinds, only the latest about each thing is."""
SEEN, PLAIN, REMOVAL = range(3)
"""These are the types of interaction, in the order in which they win a tie. `SEEN` says that the item was not liked."""
SEEN_VALUE, ADDED_VALUE = '"seen"', '"added"'
"""An added interaction gives a new item a user, and is not part of that user's history."""
UNTIMED = -(2**63)
EARLIEST = UNTIMED + 1
"""An event of this time is later only than a row without a time."""
RETRY_DAYS = 14
"""For so long after an erasure, an undated event about the user is taken for a retry of an earlier one."""
_RETURNS_PRIVATE = '"private"'
"""An erasure has this value if its user has been marked private since. A mark would store their ID again."""
_NOTHING: Mapping[str, "Event"] = {}

Key: TypeAlias = tuple[str, str, str]


def now() -> int:
    return time.time_ns() // 1000


def digest(user: str) -> str:
    """An erasure names its user by this, so that no file and no store keeps the ID."""
    return hashlib.sha256(user.encode(errors="surrogatepass")).hexdigest()[:32]


def interaction_rank(moment: int, type_: int, value: float) -> tuple[int, int, float]:
    """Of a pair's interactions the latest holds. At one time a removal does, or else the highest value."""
    return moment, type_, -math.inf if math.isnan(value) else value


def is_liked(type_: Any, value: Any, min_rating: float | None) -> Any:
    """A plain interaction is a like unless its value is under the threshold. It takes numbers or arrays."""
    return (type_ == PLAIN) & (min_rating is None or (value >= min_rating) | (value != value))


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
    """It is JSON: the weight, the title, the attribute's labels or the setting."""

    @property
    def key(self) -> Key:
        return self[:3]

    @property
    def rank(self) -> tuple[Any, ...]:
        """The later event holds. At one time the removal does, or of two privacy marks, the private one."""
        if self.kind == INTERACTION:
            return *interaction_rank(self.time, self.type, self.weight), self.value
        return self.time, self.removed != (self.kind == PRIVATE), self.value

    @property
    def type(self) -> int:
        return REMOVAL if self.removed else SEEN if self.value == SEEN_VALUE else PLAIN

    @property
    def weight(self) -> float:
        return math.nan if self.value in ("", SEEN_VALUE, ADDED_VALUE) else float(self.value)

    @property
    def users(self) -> tuple[str, ...]:
        return (self.subject, self.object) if self.kind == FRIENDSHIP else (self.subject,) * (self.kind in PERSONAL)

    def parsed(self) -> Any:
        return json.loads(self.value) if self.value else None

    def is_like(self, min_rating: float | None) -> bool:
        return bool(is_liked(self.type, self.weight, min_rating))


class EventIndex:
    """A set of events. Iterating gives them all, and a lookup gives the latest about each thing."""

    def __init__(self, events: Iterable[Event] = ()) -> None:
        self._latest: dict[str, dict[str, dict[str, Event]]] = {kind: {} for kind in KINDS}
        self._earlier: dict[Key, set[Event]] = {}
        self._by_friend: dict[str, dict[str, Event]] = {}
        self._user_by_digest: dict[str, str] = {}
        for event in events:
            self.apply(event)

    def __iter__(self) -> Iterator[Event]:
        return (each for kind in KINDS for event in self.of_kind(kind) for each in self._history(event))

    def __contains__(self, event: Event) -> bool:
        return event == self.find(*event.key) or event in self._earlier.get(event.key, ())

    def of_kind(self, kind: str) -> Iterator[Event]:
        return (event for events in self._latest[kind].values() for event in events.values())

    def subjects(self, kind: str) -> Iterable[str]:
        return self._latest[kind].keys()

    def users_with_friendships(self) -> set[str]:
        return {*self._latest[FRIENDSHIP], *self._by_friend}

    def of_subject(self, kind: str, subject: str) -> Mapping[str, Event]:
        """The events are keyed by their object."""
        return self._latest[kind].get(subject, _NOTHING)

    def of_user(self, user: str) -> Iterator[Event]:
        for kind in PERSONAL:
            yield from self.of_subject(kind, user).values()
        yield from self._by_friend.get(user, _NOTHING).values()

    def find(self, kind: str, subject: str, object_: str = "") -> Event | None:
        return self.of_subject(kind, subject).get(object_)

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

    def friendships_of(self, user: str, directed: bool) -> dict[str, bool]:
        """Whether each person whom an event ties to this user is now their friend."""
        latest = dict(self.of_subject(FRIENDSHIP, user))
        for other, event in (_NOTHING if directed else self._by_friend.get(user, _NOTHING)).items():
            latest[other] = max(event, latest.get(other, event), key=lambda each: (each.time, each.removed))
        return {other: not event.removed for other, event in latest.items()}

    def accepts(self, event: Event) -> bool:
        """An event is refused if it is here already, if it is erased, or if it is outdated and need not be kept."""
        known = self.find(*event.key)
        is_new = known is None or (event not in self if event.kind in PAIRS else known.rank < event.rank)
        return is_new and all(each.time < event.time for each in self._erasures(event))

    def apply(self, event: Event) -> list[Event]:
        """Return the event, then those that it has erased or replaced; or nothing, if it is refused."""
        if not self.accepts(event):
            return []
        dropped = [old for latest in list(self._erased_by(event)) for old in self._erase(latest, event.time)]
        if (known := self.find(*event.key)) is not None and event.kind in PAIRS:
            earlier, known = sorted((known, event), key=lambda each: each.rank)
            self._earlier.setdefault(event.key, set()).add(earlier)
            self._set_latest(known)
            return [event]
        self._set_latest(event)
        for user in event.users:
            self._user_by_digest[digest(user)] = user
        return [event, *dropped, *([known] if known else [])]

    def dated(self, events: Iterable[Event]) -> Iterator[Event]:
        """Give a time to those without, and leave out what would bring an erased user back by mistake.

        Each must be applied before the next is drawn.
        """
        moment = now()
        for event in events:
            erasures = [each for user in event.users if (each := self._fresh_erasure(user, moment))]
            if not erasures:
                yield self._stamped(event, moment) if event.time == UNTIMED else event
            elif event.kind == PRIVATE and (event.time == UNTIMED or event.time > erasures[0].time):
                yield from [] if event.removed else [erasures[0]._replace(value=_RETURNS_PRIVATE)]
            elif event.time != UNTIMED and not event.removed:
                yield event

    def _fresh_erasure(self, user: str, moment: int) -> Event | None:
        """An erasure is fresh while it is recent, and no interaction or friendship has shown that the user is back."""
        if (erasure := self.erasure(user)) is None or moment - erasure.time >= RETRY_DAYS * 86400 * 10**6:
            return None
        return None if any(self.of_user(user)) else erasure

    def _stamped(self, event: Event, moment: int) -> Event:
        """An undated event comes after all that is known, whatever the clocks say, unless it repeats an addition."""
        known = self.find(*event.key)
        rivals = [*self._erasures(event), *self._erased_by(event)]
        reverse = self.find(FRIENDSHIP, event.object, event.subject) if event.kind == FRIENDSHIP else None
        if reverse is not None and reverse.removed != event.removed:
            rivals.append(reverse)
        if known is not None:
            is_addition = event.kind not in (PRIVATE, SETTING, ITEM) and not (known.removed or event.removed)
            says_less = not event.value and known.value not in (SEEN_VALUE, ADDED_VALUE)
            if is_addition and (event.value == known.value or says_less) and all(r.time < known.time for r in rivals):
                return known
            rivals.append(known)
        return event._replace(time=max([moment, *(rival.time + 1 for rival in rivals)]))

    def _history(self, latest: Event) -> list[Event]:
        return [*self._earlier.get(latest.key, ()), latest]

    def _erasures(self, event: Event) -> Iterator[Event]:
        return filter(None, map(self.erasure, event.users))

    def _erased_by(self, event: Event) -> Iterable[Event]:
        user = self._user_by_digest.get(event.subject) if event.kind == ERASURE else None
        return () if user is None else self.of_user(user)

    def _erase(self, latest: Event, until: int) -> list[Event]:
        erased = [event for event in self._history(latest) if event.time <= until]
        if latest.time > until:
            self._earlier.get(latest.key, set()).difference_update(erased)
            return erased
        self._earlier.pop(latest.key, None)
        discard_nested(self._latest[latest.kind], latest.subject, latest.object)
        if latest.kind == FRIENDSHIP:
            discard_nested(self._by_friend, latest.object, latest.subject)
        return erased

    def _set_latest(self, event: Event) -> None:
        self._latest[event.kind].setdefault(event.subject, {})[event.object] = event
        if event.kind == FRIENDSHIP:
            self._by_friend.setdefault(event.object, {})[event.subject] = event


def discard_nested(table: dict[str, dict[str, Event]], outer: str, inner: str) -> None:
    if table.get(outer, {}).pop(inner, None) is not None and not table[outer]:
        del table[outer]


def setting(name: str, value: object) -> Event:
    return Event(SETTING, name, "", UNTIMED, False, json.dumps(value))


def events_to_arrays(events: Iterable[Event]) -> Arrays:
    ordered = sorted(events)
    return {"events": np.frombuffer(json.dumps(ordered).encode(), np.uint8)} if ordered else {}


def events_from_arrays(arrays: Mapping[str, Array]) -> tuple[Event, ...]:
    return tuple(Event(*fields) for fields in json.loads(arrays["events"].tobytes())) if "events" in arrays else ()
