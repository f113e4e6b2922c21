"""What the routes take and give, and the limits on it."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    WithJsonSchema,
    model_validator,
)

from warmstart.data.ids import id_text
from warmstart.online.schema import ID_SCHEMA, EventBatch, Message, short
from warmstart.query import (
    DEFAULT_LENGTH,
    Query,
    Reason,
    attribute_filters,
    interest_pairs,
    list_length,
    profile_labels,
)

LARGEST_BODY = 8 * 2**20
MOST_NAMED, MOST_CANDIDATES, MOST_FILTER_VALUES = 10_000, 100_000, 1000
LONGEST_LIST, LONGEST_SIDE_LIST = 5000, 500
MOST_QUERIES, MOST_LISTED, MOST_EVENTS, MOST_ATTRIBUTES = 1000, 100_000, 10_000, 50_000


def _values_in(attributes: object) -> list[object]:
    """Of a filter or an item, before its form is checked. A name counts as a value too, if it has none."""
    given = attributes.values() if isinstance(attributes, dict) else ()
    return [value for values in given for value in (values if isinstance(values, list) and values else [values])]


def _few_values(where: object) -> object:
    if len(values := _values_in(where)) > MOST_FILTER_VALUES:
        raise ValueError(f"should have at most {MOST_FILTER_VALUES} values")
    for text in (*values, *(where if isinstance(where, dict) else ())):
        short(text)
    return where


def _checked(parse: Callable[[object], object]) -> Callable[[object], object]:
    def check(given: object) -> object:
        _few_values(given if isinstance(given, dict) else {"": given})
        parse(given)
        return given

    return check


_Id = Annotated[str, BeforeValidator(id_text), BeforeValidator(short), WithJsonSchema(ID_SCHEMA, "validation")]
_Named = Annotated[list[_Id], Field(fail_fast=True, max_length=MOST_NAMED)]
_Value = str | bool | int | float


class QueryBody(Message):
    """Who is asking, and what may be offered. Every key is optional."""

    model_config = ConfigDict(title="Query", json_schema_extra={"examples": [{"friends": [], "history": [], "n": 10}]})

    user: _Id | None = None
    friends: _Named = Field([])
    history: _Named = Field([])
    """Items that this person has, the oldest first."""
    dislikes: _Named = Field([])
    """Items that are never listed, and that count against those like them."""
    profile: Annotated[dict[str, _Value | list[_Value] | None], BeforeValidator(_checked(profile_labels))] = Field({})
    """What the users table would say of this person."""
    interests: Annotated[dict[str, _Value | list[_Value]] | list[_Value], BeforeValidator(_checked(interest_pairs))] = (
        Field({})
    )
    """Values of attributes, or words, that this person likes. They are no filter."""
    exclude: _Named = Field([])
    candidates: Annotated[list[_Id], Field(fail_fast=True, max_length=MOST_CANDIDATES)] | None = None
    """Rank only these."""
    where: Annotated[dict[str, _Value | list[_Value]], BeforeValidator(_few_values)] | None = None
    """Rank only the items with these attributes."""
    repeats: bool = Field(False, strict=True)
    """Whether the person's own items may be listed."""
    diversity: float = Field(0.0, ge=0, le=1, strict=True)
    explain: bool = Field(False, strict=True)
    n: Annotated[int, Field(ge=1, le=LONGEST_LIST), BeforeValidator(list_length)] = DEFAULT_LENGTH

    @property
    def work(self) -> float:
        """Roughly how long it takes, as a multiple of the time of the plainest query."""
        named = (
            len(self.friends) + len(self.history) + len(self.dislikes) + len(self.exclude) + len(_values_in(self.where))
        )
        per_item = 1 + 4 * self.explain + 10 * bool(self.diversity)
        named += 10 * (len(_values_in(self.interests)) if isinstance(self.interests, dict) else len(self.interests))
        return 1 + (named + len(self.candidates or ()) + self.n * per_item) / 100

    def query(self) -> Query:
        """Its parts have been validated already."""
        parts: dict[str, Any] = {key: tuple(value) if isinstance(value, list) else value for key, value in self}
        parts["where"] = self.where and attribute_filters(self.where)
        parts["profile"], parts["interests"] = profile_labels(self.profile), interest_pairs(self.interests)
        return Query.model_construct(**parts)


class BatchBody(Message):
    model_config = ConfigDict(title="Queries")

    queries: Annotated[list[QueryBody], Field(fail_fast=True, max_length=MOST_QUERIES)]

    @model_validator(mode="after")
    def _check_total(self) -> Self:
        if sum(query.n for query in self.queries) > MOST_LISTED:
            raise ValueError(f"asks for over {MOST_LISTED:,} items in all: send several requests")
        return self


class EventsBody(EventBatch):
    model_config = ConfigDict(title="Events", json_schema_extra={"examples": [{"interactions": [], "friendships": []}]})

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


class AnswerReply(_Reply):
    items: list[ListEntry]
    basis: list[str]
    unknown: dict[str, list[str]]
    degraded: bool
    """The store did not answer, so the latest events may be missing."""


class BatchReply(_Reply):
    answers: list[AnswerReply]


class Interests(_Reply):
    interests: dict[str, list[str]]
    """It has the form that a query takes."""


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
