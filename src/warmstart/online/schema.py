"""Events as callers send them, and their translation into the form that is stored."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, NamedTuple, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    ValidationError,
    WithJsonSchema,
    model_validator,
)

from warmstart.data import vocabulary
from warmstart.data.attributes import attribute_name, labels_in, plain_cell
from warmstart.data.feedback import FeedbackRules
from warmstart.data.ids import id_text
from warmstart.data.times import read_times
from warmstart.data.vocabulary import BLOCKED, STANDING, Action, tie_state
from warmstart.errors import WarmstartError, first_fault, unknown_name
from warmstart.events import (
    ATTRIBUTE,
    EARLIEST,
    ERASURE,
    FRIENDSHIP,
    IMPRESSION,
    INTERACTION,
    ITEM,
    MERGE,
    PRIVATE,
    PROFILE,
    TITLE,
    UNTIMED,
    Event,
    digest,
    interaction_value,
    now,
)

# Two IDs must fit in one entry of a PostgreSQL index.
LONGEST_ID, LONGEST_TEXT, LONGEST_DESCRIPTION, MOST_VALUES = 256, 1000, 200_000, 1000
SKEW_MINUTES = 5
_MAPPINGS = dict, Mapping
_is_plain_id = re.compile(f"[!-~]{{1,{LONGEST_ID}}}").fullmatch
ID_SCHEMA = {"type": ["string", "integer"]}


class _Reading(NamedTuple):
    """An event's time, as `read_times` gives it."""

    moment: int | str


def _past_time(reading: _Reading) -> int:
    if isinstance(reading.moment, str):
        raise ValueError(reading.moment)
    if reading.moment > now() + SKEW_MINUTES * 60 * 10**6:
        raise ValueError(
            f"is over {SKEW_MINUTES} minutes in the future: check the sender's clock, and name any zone but UTC"
        )
    return reading.moment


def short(value: object, longest: int = LONGEST_TEXT) -> object:
    """Checked before Unicode's normalisation, whose time can grow with the square of the length."""
    if isinstance(value, str) and len(value) > longest:
        raise ValueError(f"has over {longest:,} characters: shorten it")
    return value


def _text(text: str, longest: int = LONGEST_TEXT) -> str:
    short(text, longest)
    if "\0" in text or text.encode(errors="replace").decode() != text:
        raise ValueError("holds a NUL or half of a surrogate pair: send valid text")
    return text


def _id(value: object) -> str:
    if type(value) is str and _is_plain_id(value):
        return value
    text = id_text(short(value))
    if not 0 < len(text) <= LONGEST_ID:
        raise ValueError(f"must have from 1 to {LONGEST_ID} characters")
    return _text(text)


def _erased_id(value: object) -> str:
    """It may be as long as a file's, since only its digest is stored."""
    if not (text := id_text(value)):
        raise ValueError("is empty")
    return text


def _few(values: object) -> object:
    """Checked before the union of types, whose complaint would be about the type."""
    if isinstance(values, list | tuple) and len(values) > MOST_VALUES:
        raise ValueError(f"has over {MOST_VALUES:,} values: send fewer")
    return values


def _tie_state(status: str) -> str:
    if (state := tie_state(status)) is None:
        raise ValueError("is not a known status: send accepted, pending, blocked or removed")
    return state


def _attribute_name(name: str) -> str:
    return _id(attribute_name(_text(name)))


_Id = Annotated[
    str, BeforeValidator(_id), WithJsonSchema({**ID_SCHEMA, "minLength": 1, "maxLength": LONGEST_ID}, "validation")
]
_ErasedId = Annotated[str, BeforeValidator(_erased_id), WithJsonSchema({**ID_SCHEMA, "minLength": 1}, "validation")]
_Text = Annotated[str, AfterValidator(_text)]
_Value = _Text | StrictBool | int | float
_Description = Annotated[str, AfterValidator(lambda text: _text(text, LONGEST_DESCRIPTION))]
_Values = Annotated[
    _Description | StrictBool | int | float | Annotated[list[_Value], Field(max_length=MOST_VALUES)] | None,
    BeforeValidator(plain_cell),
    BeforeValidator(_few),
]
_Attributes = dict[Annotated[str, AfterValidator(_attribute_name)], _Values]
_Weight = Annotated[float, Field(strict=True, allow_inf_nan=False)]
_Time = Annotated[int, BeforeValidator(_past_time), WithJsonSchema({"type": ["number", "string"]}, "validation")]


class Message(BaseModel):
    """An object whose keys are all known, and in which null stands for an absent key."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: object) -> object:
        if type(given) is dict and given.keys() <= cls.__pydantic_fields__.keys():
            return {key: value for key, value in given.items() if value is not None}
        if isinstance(given, cls):
            return given
        if not isinstance(given, Mapping):
            raise ValueError(f"must be an object with keys among {', '.join(cls.model_fields)}")
        for key in given:
            if key not in cls.model_fields:
                raise ValueError(f"has an {unknown_name('key', str(key)[:LONGEST_ID], cls.model_fields)}")
        return {key: value for key, value in given.items() if value is not None}


class _Timed(Message):
    time: _Time = Field(default_factory=lambda: UNTIMED)
    """Seconds since 1970, or ISO 8601. Without it, the event comes after all that are known."""


class Interaction(_Timed):
    user: _Id
    item: _Id
    type: _Id | None = None
    """Such as view, purchase, dislike, refund or impression."""
    rating: _Weight | None = None
    weight: _Weight | None = None
    """A count or a quantity. Without a type, it is a rating if the model's files had ratings."""
    removed: StrictBool = False
    """It undoes the pair's earlier interactions: those of its type, or else all."""
    request_id: _Id | None = None
    """It names the service's answer that showed the item, or led to this."""

    def is_impression(self, rules: FeedbackRules) -> bool:
        """A site that gives impressions a weight has made them ordinary interactions."""
        is_named = self.type is not None and rules.action(self.type) == Action(vocabulary.IMPRESSION)
        return is_named and not (rules.weights[vocabulary.IMPRESSION] or self.removed) and self.rating is None

    def event(self, rules: FeedbackRules) -> Event:
        if self.type is None and self.weight is None and self.rating is None:
            return Event(INTERACTION, self.user, self.item, self.time, self.removed)
        if self.is_impression(rules):
            value = "" if self.request_id is None else json.dumps(self.request_id)
            return Event(IMPRESSION, self.user, self.item, self.time, False, value)
        numbers = (None, None) if self.removed and self.type is None else (self.weight, self.rating)
        return Event(INTERACTION, self.user, self.item, self.time, self.removed, interaction_value(self.type, *numbers))


class Friendship(_Timed):
    user: _Id
    friend: _Id
    status: Annotated[_Text, AfterValidator(_tie_state)] | None = None
    """Such as accepted, pending or blocked. Only a standing tie counts."""
    weight: _Weight | None = None
    """A tie whose weight is not positive does not count."""
    removed: StrictBool = False

    def events(self) -> Iterator[Event]:
        removed = self.removed or self.status not in (None, STANDING)
        value = "" if self.weight is None or removed else json.dumps(self.weight)
        yield Event(FRIENDSHIP, self.user, self.friend, self.time, removed, value)
        if self.status == BLOCKED:
            yield Event(FRIENDSHIP, self.friend, self.user, self.time, True)


class Merge(_Timed):
    user: _Id
    """The guest, whose later events follow them too."""
    into: _Id


class Item(_Timed):
    item: _Id
    title: _Text | None = None
    attributes: _Attributes = Field({}, max_length=MOST_VALUES)
    """Each replaces the item's values of that name."""
    retired: StrictBool | None = None
    """A retired item is never listed. Only false brings it back."""

    def events(self) -> Iterator[Event]:
        yield Event(ITEM, self.item, "", EARLIEST if self.retired is None else self.time, bool(self.retired))
        if self.title is not None:
            yield Event(TITLE, self.item, "", self.time, False, json.dumps(self.title.strip()))
        yield from _attribute_events(ATTRIBUTE, self.item, self.attributes, self.time)


class User(_Timed):
    user: _Id
    attributes: _Attributes = Field({}, max_length=MOST_VALUES)
    """Each replaces the user's values of that name."""
    private: StrictBool | None = None
    """A private user gets lists, but counts as nobody's friend."""

    def events(self) -> Iterator[Event]:
        if self.private is not None:
            yield Event(PRIVATE, self.user, "", self.time, not self.private)
        yield from _attribute_events(PROFILE, self.user, self.attributes, self.time)


def _attribute_events(kind: str, subject: str, attributes: Mapping[str, object], time: int) -> Iterator[Event]:
    for name, values in attributes.items():
        yield Event(kind, subject, name, time, False, json.dumps(sorted(set(labels_in(name, values)))))


class EventBatch(Message):
    interactions: Annotated[list[Interaction], Field(fail_fast=True)] = Field([])
    friendships: Annotated[list[Friendship], Field(fail_fast=True)] = Field([])
    items: Annotated[list[Item], Field(fail_fast=True)] = Field([])
    users: Annotated[list[User], Field(fail_fast=True)] = Field([])
    merge: Annotated[list[Merge], Field(fail_fast=True)] = Field([])
    """Guests who have logged in, before the other events."""
    erase: Annotated[list[_ErasedId], Field(fail_fast=True)] = Field([])
    """Users to forget, after the other events."""

    @model_validator(mode="before")
    @classmethod
    def _read_times(cls, given: object) -> object:
        """They are read together, since spelt-out dates cost a query of DuckDB's."""
        if not isinstance(given, Mapping):
            return given
        lists = {
            name: [dict(event) if isinstance(event, _MAPPINGS) and "time" in event else event for event in events]
            for name, events in given.items()
            if isinstance(events, Iterable) and not isinstance(events, str | bytes | Mapping)
        }
        dated = [each for events in lists.values() for each in events if isinstance(each, dict)]
        dated = [event for event in dated if event.get("time") is not None]
        for event, moment in zip(dated, read_times([event["time"] for event in dated]), strict=True):
            event["time"] = _Reading(moment)
        return {**given, **lists}

    @classmethod
    def parse(cls, events: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(events)
        except ValidationError as error:
            raise WarmstartError(f"{first_fault(error.errors())} No event was taken.") from None

    def __len__(self) -> int:
        return sum(len(getattr(self, name)) for name in EventBatch.model_fields)

    def events(self, rules: FeedbackRules) -> list[Event]:
        return [
            *(Event(MERGE, each.user, each.into, each.time, False) for each in self.merge if each.into != each.user),
            *(each.event(rules) for each in self.interactions),
            *(event for each in self.friendships if each.friend != each.user for event in each.events()),
            *(event for item in self.items for event in item.events()),
            *(event for user in self.users for event in user.events()),
            *(Event(ERASURE, digest(user), "", UNTIMED, True) for user in self.erase),
        ]
