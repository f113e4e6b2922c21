"""The query and the answer, in the caller's IDs."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from numbers import Real
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from warmstart.data.ids import id_text
from warmstart.errors import WarmstartError, unknown_name, whole_number
from warmstart.models.registry import parse_assignments

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_LENGTH = 10
_WHERE_FORM = 'where gives each attribute a value or a list of values, such as {"category": ["jazz", "soul"]}'


def list_length(value: Any) -> int:
    return whole_number(value, "n")


def flag(value: Any, name: str = "explain") -> bool:
    if not isinstance(value, bool | np.bool_):
        raise WarmstartError(f"{name} must be true or false, not {value!r}.")
    return bool(value)


def _share(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise WarmstartError(f"diversity must be a number from 0 to 1, not {value!r}.")
    return float(value)


def attribute_filters(where: Any) -> dict[str, tuple[str, ...]]:
    if not isinstance(where, Mapping):
        raise WarmstartError(f"{_WHERE_FORM}, not {where!r}.")
    filters = {}
    for name, given in where.items():
        values = list(given) if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else [given]
        if not isinstance(name, str) or not all(isinstance(value, str | Real | np.bool_) for value in values):
            raise WarmstartError(f"{_WHERE_FORM}, not {name!r}: {given!r}.")
        filters[name] = tuple(map(str, values))
    return filters


def filters(assignments: Iterable[str] | None, flag: str = "--where") -> dict[str, list[str]] | None:
    """A `where` from NAME=VALUE texts."""
    wanted: dict[str, list[str]] = {}
    for assignment in assignments or ():
        ((name, value),) = parse_assignments([assignment], flag).items()
        wanted.setdefault(name, []).append(value)
    return wanted or None


_Id = Annotated[str, BeforeValidator(id_text)]
_ID_KEYS = ("user", "friends", "history", "dislikes", "exclude", "candidates")


class Query(BaseModel):
    """Who is asking, and what may be offered. Every part is optional."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    user: _Id | None = None
    friends: tuple[_Id, ...] = ()
    history: tuple[_Id, ...] = ()
    dislikes: tuple[_Id, ...] = ()
    exclude: tuple[_Id, ...] = ()
    candidates: tuple[_Id, ...] | None = None
    where: Annotated[dict[str, tuple[str, ...]], BeforeValidator(attribute_filters)] | None = None
    repeats: Annotated[bool, BeforeValidator(lambda value: flag(value, "repeats"))] = False
    diversity: Annotated[float, BeforeValidator(_share)] = 0.0
    explain: Annotated[bool, BeforeValidator(lambda value: flag(value))] = False
    n: Annotated[int, BeforeValidator(list_length)] | None = None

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

    def __str__(self) -> str:
        who = f" ({', '.join(self.friends)})" if self.friends else ""
        parts = (
            f"{self.friend_count} of your friends{who}" if self.friend_count else "",
            f"goes with {', '.join(self.history)}" if self.history else "",
            f"shares {', '.join(self.attributes)}" if self.attributes else "",
        )
        return "; ".join(filter(None, parts))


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


@dataclass(frozen=True)
class Answer:
    """A list, and what it rests on."""

    items: list[Recommendation]
    """The best first."""
    basis: list[str]
    """It rests on `user`, `friends`, `history`, `trending` or `popularity` as the fallback, or a similar `item`."""
    unknown: dict[str, list[str]]
    """IDs that the model has never met, by query key. `friends` and `history` are always present."""
    degraded: bool = False
    """Whether the model's store did not answer, so that the latest events may be missing."""

    def to_dict(self) -> dict[str, Any]:
        """The answer as the command prints it in JSON."""
        items = [
            {"item": entry.item, "score": entry.score, "title": entry.title}
            | ({} if entry.reason is None else {"reason": asdict(entry.reason)})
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
        return frame.assign(reason=reasons) if reasons else frame
