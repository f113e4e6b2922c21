"""What the routes take and give, and the limits on it."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    PositiveInt,
    WithJsonSchema,
    model_validator,
)

from warmstart.data.ids import id_text
from warmstart.online.schema import ID_SCHEMA, EventBatch, Message, short
from warmstart.query import (
    DEFAULT_LENGTH,
    Query,
    Reason,
    interest_pairs,
    list_length,
    profile_labels,
)
from warmstart.rules import LARGEST_BOOST, MOST_BOOSTS, MOST_CAPS, boosts, caps, conditions

LARGEST_BODY = 8 * 2**20
MOST_NAMED, MOST_CANDIDATES, MOST_FILTER_VALUES = 10_000, 100_000, 1000
LONGEST_LIST, LONGEST_SIDE_LIST = 5000, 500
MOST_QUERIES, MOST_LISTED, MOST_EVENTS, MOST_ATTRIBUTES = 1000, 100_000, 10_000, 50_000
_QUERY_EXAMPLE: Any = {"user": "ann", "friends": ["ben"], "history": ["kind-of-blue"], "interests": ["jazz"], "n": 5}
_EVENTS_EXAMPLE: Any = {
    "items": [{"item": "kind-of-blue", "title": "Kind of Blue", "attributes": {"genre": "jazz", "price": 9.5}}],
    "users": [{"user": "ann", "attributes": {"country": "PT"}}],
    "interactions": [{"user": "ann", "item": "kind-of-blue", "type": "purchase"}],
    "friendships": [{"user": "ann", "friend": "ben"}],
}


def _values_in(attributes: object) -> list[object]:
    """Of a filter or an item, before its form is checked. A name counts as a value too, if it has none."""
    found: list[object] = []
    pending = list(attributes.values()) if isinstance(attributes, dict) else []
    while pending:
        values = pending.pop()
        if isinstance(values, dict) and values:
            pending += values.values()
        else:
            found += values if isinstance(values, list) and values else [values]
    return found


def _few_values(where: object) -> object:
    if len(values := _values_in(where)) > MOST_FILTER_VALUES:
        raise ValueError(f"should have at most {MOST_FILTER_VALUES} values")
    for text in (*values, *(where if isinstance(where, dict) else ())):
        short(text)
    return where


_Id = Annotated[str, BeforeValidator(id_text), BeforeValidator(short), WithJsonSchema(ID_SCHEMA, "validation")]
_Named = Annotated[list[_Id], Field(fail_fast=True, max_length=MOST_NAMED)]
_Value = str | bool | int | float
_Values = _Value | list[_Value]


class RangeBody(BaseModel, extra="forbid", title="Range"):
    min: float | str | None = None
    max: float | str | None = None


class ConditionBody(RangeBody, title="Condition"):
    unless: _Values | RangeBody | None = Field(None, alias="not")


_Where = dict[str, _Values | ConditionBody]
_Caps = Annotated[dict[str, PositiveInt], Field(max_length=MOST_CAPS)]


class BoostBody(BaseModel, extra="forbid", title="Boost"):
    where: _Where
    by: float = Field(ge=1 / LARGEST_BOOST, le=LARGEST_BOOST)


def _rule(parse: Callable[[Any], object], form: object) -> Any:
    """The library's own parser reads it, once its size is known to be within the limits. `form` is for the docs."""

    def check(given: object) -> object:
        _few_values(given if isinstance(given, dict) else {"": given if parse is not boosts else _numbered(given)})
        return parse(given)

    return PlainValidator(check, json_schema_input_type=form)


def _numbered(given: object) -> object:
    return dict(enumerate(given)) if isinstance(given, list) else given


class QueryBody(Message):
    """Who is asking, and what may be offered. Every key is optional."""

    model_config = ConfigDict(title="Query", json_schema_extra={"examples": [_QUERY_EXAMPLE]})

    user: _Id | None = None
    friends: _Named = Field(default_factory=list)
    history: _Named = Field(default_factory=list)
    """Items that this person has, the oldest first."""
    dislikes: _Named = Field(default_factory=list)
    """Items that are never listed, and that count against those like them."""
    profile: Annotated[Any, _rule(profile_labels, dict[str, _Values | None])] = Field(default_factory=dict)
    """What the users table would say of this person."""
    interests: Annotated[Any, _rule(interest_pairs, dict[str, _Values] | list[_Value])] = Field(())
    """Values of attributes, or words, that this person likes. They are no filter."""
    exclude: _Named = Field(default_factory=list)
    candidates: Annotated[list[_Id], Field(fail_fast=True, max_length=MOST_CANDIDATES)] | None = None
    """Rank only these."""
    where: Annotated[Any, _rule(conditions, _Where)] = Field(default_factory=dict)
    """Rank only the items with these attributes."""
    boost: Annotated[Any, _rule(boosts, Annotated[list[BoostBody], Field(max_length=MOST_BOOSTS)])] = Field(())
    """Each rule multiplies the odds of the items that meet its `where`."""
    at_most: Annotated[Any, _rule(caps, _Caps)] = Field(default_factory=dict)
    """So many listed items may share a value of each of these attributes."""
    explore: float = Field(0.0, ge=0, le=1, strict=True)
    """The share of places for promising items that few have been shown."""
    repeats: bool = Field(False, strict=True)
    """Whether the person's own items may be listed."""
    diversity: float = Field(0.0, ge=0, le=1, strict=True)
    explain: bool = Field(False, strict=True)
    n: Annotated[int, Field(ge=1, le=LONGEST_LIST), BeforeValidator(list_length)] = DEFAULT_LENGTH

    @property
    def work(self) -> float:
        """Roughly how long it takes, as a multiple of the time of the plainest query."""
        named = len(self.friends) + len(self.history) + len(self.dislikes) + len(self.exclude)
        wheres = self.where, *(boost.where for boost in self.boost)
        values = sum(len(each.values or ()) + 1 for where in wheres for each in where.values())
        per_item = 1 + 4 * self.explain + 10 * bool(self.diversity) + 5 * bool(self.at_most or self.explore)
        return 1 + (named + values + 10 * len(self.interests) + len(self.candidates or ()) + self.n * per_item) / 100

    def query(self) -> Query:
        """Its parts have been validated already."""
        given = vars(self).items()
        parts: dict[str, Any] = {key: tuple(value) if isinstance(value, list) else value for key, value in given}
        return Query.model_construct(**parts)


class BatchBody(Message):
    model_config = ConfigDict(
        title="Queries", json_schema_extra={"examples": [{"queries": [{"user": "ann"}, _QUERY_EXAMPLE]}]}
    )

    queries: Annotated[list[QueryBody], Field(fail_fast=True, max_length=MOST_QUERIES)]

    @model_validator(mode="after")
    def _check_total(self) -> Self:
        if sum(query.n for query in self.queries) > MOST_LISTED:
            raise ValueError(f"asks for over {MOST_LISTED:,} items in all: send several requests")
        return self


class EventsBody(EventBatch):
    model_config = ConfigDict(title="Events", json_schema_extra={"examples": [_EVENTS_EXAMPLE]})

    @model_validator(mode="before")
    @classmethod
    def _check_count(cls, given: object) -> object:
        lists = given.values() if isinstance(given, dict) else ()
        events = [event for each in lists if isinstance(each, list) for event in each]
        if len(events) > MOST_EVENTS:
            raise ValueError(f"has over {MOST_EVENTS:,} events: send several requests")
        if sum(len(_values_in(each.get("attributes"))) for each in events if isinstance(each, dict)) > MOST_ATTRIBUTES:
            raise ValueError(f"has over {MOST_ATTRIBUTES:,} values of attributes: send several requests")
        return given


class _Reply(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    model_id: str
    """Names the model file that answered."""


class ListEntry(BaseModel):
    item: str
    score: float
    title: str | None
    reason: Reason | None = None
    explored: bool = False


class AnswerReply(_Reply):
    items: list[ListEntry]
    basis: list[str]
    unknown: dict[str, list[str]]
    degraded: bool
    """The store did not answer, so the latest events may be missing."""
    request_id: str
    """Send it with the impressions and the interactions that this list leads to."""
    holdout: bool = False
    """The user is in the holdout, so this is the trending list."""


class BatchReply(_Reply):
    answers: list[AnswerReply]


class Interests(_Reply):
    interests: dict[str, list[str]]
    """It has the form that a query takes."""


class ItemReply(_Reply):
    item: str
    title: str | None
    attributes: dict[str, list[str]]
    users: int
    shown: int
    """So many people have had an impression of it."""
    retired: bool


class NamedItem(BaseModel):
    item: str
    title: str | None


class UserReply(_Reply):
    user: str
    attributes: dict[str, list[str]]
    friend_count: int
    item_count: int
    history: list[NamedItem]
    """Their latest 100 items, the latest first."""


class ReportReply(_Reply):
    since: str
    groups: list[dict[str, Any]]
    """The answers and their rates, by model, basis, newcomer and holdout."""
    lift: list[dict[str, Any]]
    """Each rate over the holdout's, less one, with the `low` and `high` ends of its 95% interval."""
    bucket_seconds: int
    timeline: list[dict[str, Any]]
    refits: list[dict[str, Any]]
    """The latest is first."""


class Users(_Reply):
    users: list[str]
    degraded: bool


class Accepted(_Reply):
    accepted: int
    """How many events were committed, counting those that changed nothing."""
    ignored: int
    """How many of them were about erased users, and not known to be from after the erasure."""
    unknown: list[str]
    """The users to erase whom neither the model nor an event has named."""


class Health(_Reply):
    status: Literal["ok", "degraded"]


class Description(_Reply, extra="allow"):
    """Also has the keys of `warmstart inspect --format json`."""

    refused: str | None
    """Why the file that is now at the model's path is not served."""


class Fault(BaseModel):
    detail: str
