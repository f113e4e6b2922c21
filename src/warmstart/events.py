"""The latest word on each thing that events speak of. Facts can come in any order, and any number of times."""

import hashlib
import json
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from warmstart.arrays import Array, Arrays
from warmstart.data.attributes import name_and_value

# These names and numbers are stored, so they must never change.
KINDS = ERASURE, RETURN, PRIVATE, SETTING, INTERACTION, FRIENDSHIP, ITEM, TITLE, ATTRIBUTE = (
    "erasure",
    # Only in a model: it was fitted after the erasure of this time, on what the user has done since.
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
UNTIMED = -(2**63)
EARLIEST = UNTIMED + 1
"""The time of a fact that any other overrules."""
ADDED_LIKED, ADDED_LOW = '"added"', '"added low"'
"""The values of the interactions that `add_items` states. They place an item, and say nothing about the user."""
RETRY_DAYS = 14
"""For so long after an erasure, an undated event about the user is taken for a retry of an earlier one."""
_RETURNS_PRIVATE = '"private"'
"""The value of an erasure whose user has been marked private since. A mark of its own would store their ID again."""
_NOTHING: Mapping[str, "Fact"] = {}


def now() -> int:
    return time.time_ns() // 1000


def digest(user: str) -> str:
    """An erasure names its user by this, so that no file and no store keeps the ID."""
    return hashlib.sha256(user.encode(errors="surrogatepass")).hexdigest()[:32]


class Fact(NamedTuple):
    """Of two facts about one thing, that of the higher `rank` holds."""

    kind: str
    subject: str
    """A user, an item or a setting. In an erasure or a return, the user's `digest`."""
    object: str
    """The item, the friend or the attribute's name, where the kind has one."""
    time: int
    """Microseconds since 1970, or `UNTIMED` before it is recorded."""
    removed: bool
    value: str = ""
    """As JSON: the weight, the title, the attribute's labels or the setting."""

    @property
    def rank(self) -> tuple[int, bool, str]:
        """The later one holds. At one time it is the removal, or of two privacy marks, the private one."""
        return self.time, self.removed != (self.kind == PRIVATE), self.value

    @property
    def is_added(self) -> bool:
        return self.kind == INTERACTION and self.value in (ADDED_LIKED, ADDED_LOW)

    @property
    def people(self) -> tuple[str, ...]:
        return (self.subject, self.object) if self.kind == FRIENDSHIP else (self.subject,) * (self.kind in PERSONAL)

    def parsed(self) -> Any:
        return json.loads(self.value) if self.value else None

    def is_liking(self, min_rating: float | None) -> bool:
        """Of an interaction. One that is neither removed nor a liking is a low rating."""
        if self.is_added:
            return self.value == ADDED_LIKED
        return not self.removed and (min_rating is None or not self.value or float(self.value) >= min_rating)


class Ledger:
    def __init__(self, facts: Iterable[Fact] = ()) -> None:
        self._by_subject: dict[str, dict[str, dict[str, Fact]]] = {kind: {} for kind in KINDS}
        self._by_object: dict[str, dict[str, dict[str, Fact]]] = {INTERACTION: {}, FRIENDSHIP: {}}
        self._by_digest: dict[str, str] = {}
        """The users whom facts here name."""
        for fact in facts:
            self.apply(fact)

    def __iter__(self) -> Iterator[Fact]:
        return (fact for kind in KINDS for fact in self.of_kind(kind))

    def of_kind(self, kind: str) -> Iterator[Fact]:
        return (fact for facts in self._by_subject[kind].values() for fact in facts.values())

    def subjects(self, kind: str) -> Iterable[str]:
        return self._by_subject[kind].keys()

    def ends(self, kind: str) -> set[str]:
        return {*self._by_subject[kind], *self._by_object[kind]}

    def users(self) -> set[str]:
        """Those who have interactions or friendships here."""
        return {*self.subjects(INTERACTION), *self.ends(FRIENDSHIP)}

    def about(self, kind: str, subject: str) -> Mapping[str, Fact]:
        """By object."""
        return self._by_subject[kind].get(subject, _NOTHING)

    def towards(self, kind: str, object_: str) -> Mapping[str, Fact]:
        """By subject."""
        return self._by_object[kind].get(object_, _NOTHING)

    def find(self, kind: str, subject: str, object_: str = "") -> Fact | None:
        return self.about(kind, subject).get(object_)

    def erasure(self, user: str) -> Fact | None:
        return self.find(ERASURE, digest(user)) if self._by_subject[ERASURE] else None

    def voids(self, user: str) -> bool:
        """Whether the model's data about this user is from before their erasure."""
        if (erasure := self.erasure(user)) is None:
            return False
        back = self.find(RETURN, erasure.subject)
        return back is None or back.time < erasure.time

    def is_private(self, user: str) -> bool:
        if (mark := self.find(PRIVATE, user)) is not None:
            return not mark.removed
        return (erasure := self.erasure(user)) is not None and erasure.value == _RETURNS_PRIVATE

    def naming(self, user: str) -> Iterator[Fact]:
        for kind in PERSONAL:
            yield from self.about(kind, user).values()
        yield from self.towards(FRIENDSHIP, user).values()

    def ties(self, user: str, directed: bool) -> dict[str, bool]:
        """Whether each person of whom events speak is now this user's friend."""
        latest = dict(self.about(FRIENDSHIP, user))
        for other, fact in ({} if directed else self.towards(FRIENDSHIP, user)).items():
            latest[other] = max(fact, latest.get(other, fact), key=lambda each: (each.time, each.removed))
        return {other: not fact.removed for other, fact in latest.items()}

    def is_news(self, fact: Fact) -> bool:
        known = self.find(*fact[:3])
        return (known is None or known.rank < fact.rank) and all(each.time < fact.time for each in self._erasures(fact))

    def apply(self, fact: Fact) -> list[Fact]:
        """Returns the fact and those that it erased, or nothing if it is no news."""
        if not self.is_news(fact):
            return []
        erased = [old for old in self._erased_by(fact) if old.time <= fact.time]
        for old in erased:
            for table, key, inner in self._places(old):
                del table[key][inner]
                if not table[key]:
                    del table[key]
        for table, key, inner in self._places(fact):
            table.setdefault(key, {})[inner] = fact
        for user in fact.people:
            self._by_digest[digest(user)] = user
        return [fact, *erased]

    def dated(self, facts: Iterable[Fact]) -> Iterator[Fact]:
        """Give a time to those without, and leave out what would bring an erased user back by mistake.

        Each must be applied before the next is drawn.
        """
        moment = now()
        for fact in facts:
            erasures = [each for user in fact.people if (each := self._fresh_erasure(user, moment))]
            if not erasures:
                yield self._stamped(fact, moment) if fact.time == UNTIMED else fact
            elif fact.kind == PRIVATE and (fact.time == UNTIMED or fact.time > erasures[0].time):
                yield from [] if fact.removed else [erasures[0]._replace(value=_RETURNS_PRIVATE)]
            elif fact.time != UNTIMED and not fact.removed:
                yield fact

    def _fresh_erasure(self, user: str, moment: int) -> Fact | None:
        """A recent one, after which no interaction or friendship has shown that the user is back."""
        if (erasure := self.erasure(user)) is None or moment - erasure.time >= RETRY_DAYS * 86400 * 10**6:
            return None
        return None if any(self.naming(user)) else erasure

    def _stamped(self, fact: Fact, moment: int) -> Fact:
        """It comes after all that is known, whatever the clocks say, unless it only repeats an addition."""
        known = self.find(*fact[:3])
        rivals = [*self._erasures(fact), *self._erased_by(fact)]
        reverse = self.find(FRIENDSHIP, fact.object, fact.subject) if fact.kind == FRIENDSHIP else None
        if reverse is not None and reverse.removed != fact.removed:
            rivals.append(reverse)
        if known is not None:
            is_addition = fact.kind not in (PRIVATE, SETTING, ITEM) and not (known.removed or fact.removed)
            repeats = is_addition and (fact.value == known.value or not (fact.value or known.is_added))
            if repeats and all(rival.time < known.time for rival in rivals):
                return known
            rivals.append(known)
        return fact._replace(time=max([moment, *(rival.time + 1 for rival in rivals)]))

    def _erasures(self, fact: Fact) -> Iterator[Fact]:
        return filter(None, map(self.erasure, fact.people))

    def _erased_by(self, fact: Fact) -> Iterable[Fact]:
        user = self._by_digest.get(fact.subject) if fact.kind == ERASURE else None
        return () if user is None else self.naming(user)

    def _places(self, fact: Fact) -> Iterator[tuple[dict[str, dict[str, Fact]], str, str]]:
        yield self._by_subject[fact.kind], fact.subject, fact.object
        if fact.kind in self._by_object:
            yield self._by_object[fact.kind], fact.object, fact.subject

    def labels(self, item: str, listed: Iterable[str]) -> list[str]:
        """An item's attributes: those of events replace the listed ones of the same name."""
        given = self.about(ATTRIBUTE, item)
        kept = (text for text in listed if name_and_value(text)[0] not in given)
        return sorted({*kept, *(text for fact in given.values() for text in fact.parsed())})

    def title(self, item: str, listed: str) -> str:
        fact = self.find(TITLE, item)
        return ("" if fact is None else fact.parsed()) or listed


def setting(name: str, value: object) -> Fact:
    return Fact(SETTING, name, "", UNTIMED, False, json.dumps(value))


def facts_to_arrays(facts: Iterable[Fact]) -> Arrays:
    ordered = sorted(facts)
    return {"facts": np.frombuffer(json.dumps(ordered).encode(), np.uint8)} if ordered else {}


def facts_from_arrays(arrays: Mapping[str, Array]) -> list[Fact]:
    return [Fact(*fields) for fields in json.loads(arrays["facts"].tobytes())] if arrays else []
