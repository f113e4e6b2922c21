"""The query and the answer, in the caller's IDs."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from numbers import Real
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator, ValidationError

from warmstart.data.attributes import attribute_name, labels_in, plain_cell
from warmstart.data.ids import id_text
from warmstart.errors import WarmstartError, unknown_name, whole_number
from warmstart.rules import Boost, Where, boosts, caps, conditions

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_LENGTH = 10
_PROFILE_FORM = 'profile gives each attribute a value or a list of values, such as {"country": "PT", "age": 34}'
_INTERESTS_FORM = (
    'interests gives attributes their values, such as {"genres": ["jazz"]}, or is a list of values or words'
)
MOST_STATED = 100


def list_length(value: Any) -> int:
    return whole_number(value, "n")


def flag(value: Any, name: str = "explain") -> bool:
    if not isinstance(value, bool | np.bool_):
        raise WarmstartError(f"{name} must be true or false, not {value!r}.")
    return bool(value)


def _share(name: str) -> BeforeValidator:
    def check(value: Any) -> float:
        if isinstance(value, bool) or not isinstance(value, float | Real) or not 0 <= float(value) <= 1:
            raise WarmstartError(f"{name} must be a number from 0 to 1, not {value!r}.")
        return float(value)

    return BeforeValidator(check)


def profile_labels(profile: Any) -> dict[str, tuple[str, ...]]:
    """Values are read as the cells of a users table are. An empty one takes a stored value away."""
    given = _named_values(profile, _PROFILE_FORM, "profile")
    return {
        attribute_name(name): tuple(labels_in(name, values[0] if len(values) == 1 else values))
        for name, values in given.items()
    }


def interest_pairs(interests: Any) -> tuple[tuple[str, str], ...]:
    """An interest that names no attribute has an empty name."""
    is_list = isinstance(interests, Iterable) and not isinstance(interests, str | bytes | Mapping)
    given = _named_values({"": interests} if is_list else interests, _INTERESTS_FORM, "interests")
    pairs = ((name, str(value).strip()) for name, values in given.items() for value in values)
    return tuple(dict.fromkeys(pair for pair in pairs if pair[1]))


def interest_text(interest: tuple[str, str]) -> str:
    return "=".join(filter(None, interest))


def _named_values(given: Any, form: str, key: str) -> dict[str, list[Any]]:
    if not isinstance(given, Mapping):
        raise WarmstartError(f"{form}, not {given!r:.80}.")
    found = {}
    for name, cell in given.items():
        values: Any = plain_cell(
            list(cell) if isinstance(cell, Iterable) and not isinstance(cell, str | Mapping) else [cell]
        )
        if not isinstance(name, str) or not all(isinstance(value, str | Real) for value in values):
            raise WarmstartError(f"{form}, not {name!r:.80}: {cell!r:.80}.")
        found[name] = [value for value in values if value == value]
    if max(len(found), sum(map(len, found.values()))) > MOST_STATED:
        raise WarmstartError(f"{key} has over {MOST_STATED} values. Send fewer.")
    return found


_Id = Annotated[str, BeforeValidator(id_text)]
_ID_KEYS = ("user", "friends", "history", "dislikes", "exclude", "candidates")


class Query(BaseModel):
    """Who is asking, and what may be offered. Every part is optional."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    user: _Id | None = None
    friends: tuple[_Id, ...] = ()
    history: tuple[_Id, ...] = ()
    dislikes: tuple[_Id, ...] = ()
    profile: Annotated[dict[str, tuple[str, ...]], PlainValidator(profile_labels)] = Field(default_factory=dict)
    interests: Annotated[tuple[tuple[str, str], ...], PlainValidator(interest_pairs)] = ()
    exclude: tuple[_Id, ...] = ()
    candidates: tuple[_Id, ...] | None = None
    where: Annotated[Where, PlainValidator(lambda value: conditions(value))] = Field(default_factory=dict)
    boost: Annotated[tuple[Boost, ...], PlainValidator(boosts)] = ()
    at_most: Annotated[dict[str, int], PlainValidator(caps)] = Field(default_factory=dict)
    explore: Annotated[float, _share("explore")] = 0.0
    repeats: Annotated[bool, BeforeValidator(lambda value: flag(value, "repeats"))] = False
    diversity: Annotated[float, _share("diversity")] = 0.0
    explain: Annotated[bool, BeforeValidator(lambda value: flag(value))] = False
    n: Annotated[int, BeforeValidator(list_length)] | None = None

    is_held_out: ClassVar[bool] = False

    @classmethod
    def parse(cls, query: object, defaults: Mapping[str, Any] | None = None) -> "Query":
        """Check a mapping, in which None stands for an absent key."""
        if isinstance(query, Query):
            return query
        if not isinstance(query, Mapping):
            raise WarmstartError('a query is an object with named parts, such as {"friends": ["275"], "n": 10}.')
        for key in query:
            if key not in _KEYS:
                raise WarmstartError(unknown_name("query key", str(key), _KEYS))
        try:
            parts = (*(defaults or {}).items(), *query.items())
            return cls.model_validate({key: value for key, value in parts if value is not None})
        except ValidationError as error:
            fault = error.errors()[0]
            key, reason = fault["loc"][0], fault["msg"].removeprefix("Value error, ")
            if fault["type"] == "tuple_type":
                reason = f"{key} must be a list of IDs, such as [{fault['input']!r}]."
            elif key in _ID_KEYS:
                reason = f"{fault['input']!r:.80} in {key} {reason}."
            raise WarmstartError(reason) from None


class HeldOutQuery(Query):
    """It gets the trending list under its own rules, as a measure of what the model adds."""

    is_held_out = True


_KEYS = frozenset(Query.model_fields)


@dataclass(frozen=True)
class Reason:
    """Facts from the data that link the asker to an item."""

    friend_count: int
    """How many of the friends that were used have the item. Under three it is 0, unless friends may be named."""
    friends: list[str] | None
    """Their IDs, or None unless the model's privacy settings let friends be named."""
    history: list[str]
    """The asker's items whose other users have this one unusually often, the strongest first."""
    attributes: list[str]
    """Each `name=value` that the item shares with one of the asker's."""
    like: list[str] = field(default_factory=list)
    """The asker's items whose content is most like this one's."""
    interests: list[str] = field(default_factory=list)
    """The query's interests that the item fits."""
    profile: list[str] = field(default_factory=list)
    """Each of the asker's attributes whose other people have the item unusually often."""
    circle_count: int = 0
    """How many people near those friends have it, if they are three or more and have it unusually often."""
    trending: bool = False
    """Whether it is among the items that the most people have taken lately."""
    popular: bool = False
    """Whether it is among the items that the most people have."""
    new: bool = False
    """Whether nobody had it when the model was fitted."""

    def __str__(self) -> str:
        who = f" ({', '.join(self.friends)})" if self.friends else ""
        parts = (
            f"{self.friend_count} of your friends{who}" if self.friend_count else "",
            f"goes with {', '.join(self.history)}" if self.history else "",
            f"shares {', '.join(self.attributes)}" if self.attributes else "",
            f"like {', '.join(self.like)}" if self.like else "",
            f"fits {', '.join(self.interests)}" if self.interests else "",
            f"popular with people like you ({', '.join(self.profile)})" if self.profile else "",
        )
        circle = f"{self.circle_count} people in your friends' circle" * bool(self.circle_count)
        general = circle or ("trending" if self.trending else "popular" * self.popular)
        return "; ".join(filter(None, (*(parts if any(parts) else [general]), "new" * self.new)))


@dataclass(frozen=True)
class Recommendation:
    """One entry of a list."""

    item: str
    """Its ID."""
    score: float
    """Orders one list. Scores are not comparable between queries or models."""
    title: str | None
    """Where the items table gave one."""
    reason: Reason | None = None
    """Where the query asked to `explain`."""
    explored: bool = False
    """Whether it has one of the places that the query gave to `explore`."""


@dataclass(frozen=True)
class Answer:
    """A list, and what it rests on."""

    items: list[Recommendation]
    """The best first."""
    basis: list[str]
    """Any of `user`, `friends`, `history`, `profile` and `interests`; or `trending`, `popularity` or `item` alone."""
    unknown: dict[str, list[str]]
    """IDs that the model has never met, by query key. `friends` and `history` are always present."""
    degraded: bool = False
    """Whether the model's store did not answer, so that the latest events may be missing."""
    is_for_newcomer: bool = field(default=False, compare=False, repr=False)
    """Internal. Whether the model had no item of the asker's on record."""

    def to_dict(self) -> dict[str, Any]:
        """The answer as the command prints it in JSON."""
        items = [
            {"item": entry.item, "score": entry.score, "title": entry.title}
            | ({} if entry.reason is None else {"reason": asdict(entry.reason)})
            | ({"explored": True} if entry.explored else {})
            for entry in self.items
        ]
        unknown = {key: list(ids) for key, ids in self.unknown.items()}
        return {"items": items, "basis": list(self.basis), "unknown": unknown, "degraded": self.degraded}

    def to_frame(self) -> "pd.DataFrame":
        """The items as a pandas frame with the columns `item`, `score` and `title`, and `reason` if one was asked."""
        try:
            import pandas as pd
        except ImportError:
            raise WarmstartError("to_frame needs pandas. Run `pip install pandas`, or use to_dict.") from None
        frame = pd.DataFrame(self.to_dict()["items"], columns=["item", "score", "title"])
        reasons = [str(entry.reason) for entry in self.items if entry.reason]
        if any(explored := [entry.explored for entry in self.items]):
            frame = frame.assign(explored=explored)
        return frame.assign(reason=reasons) if reasons else frame
