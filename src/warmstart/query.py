"""The query and the answer, in the caller's IDs."""

import operator
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from warmstart.data.ids import id_text
from warmstart.errors import WarmstartError, unknown_name

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_LENGTH = 10


def list_length(value: Any) -> int:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < 1:
        raise WarmstartError(f"n must be a whole number of at least 1, not {value!r}.")
    return operator.index(value)


_Id = Annotated[str, BeforeValidator(id_text)]


class Query(BaseModel):
    """Who is asking, and what may be offered. Every part is optional."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    user: _Id | None = None
    friends: tuple[_Id, ...] = ()
    history: tuple[_Id, ...] = ()
    exclude: tuple[_Id, ...] = ()
    candidates: tuple[_Id, ...] | None = None
    n: Annotated[int, BeforeValidator(list_length)] | None = None

    @classmethod
    def parse(cls, query: object) -> "Query":
        """Check a mapping, in which None stands for an absent key."""
        if isinstance(query, Query):
            return query
        if not isinstance(query, Mapping):
            raise WarmstartError('a query is an object with named parts, such as {"friends": ["275"], "n": 10}.')
        for key in query:
            if key not in cls.model_fields:
                raise WarmstartError(unknown_name("query key", str(key), cls.model_fields))
        try:
            return cls.model_validate({key: value for key, value in query.items() if value is not None})
        except ValidationError as error:
            fault = error.errors()[0]
            key, reason = fault["loc"][0], fault["msg"].removeprefix("Value error, ")
            if fault["type"] == "tuple_type":
                reason = f"{key} must be a list of IDs, such as [{fault['input']!r}]."
            elif key != "n":
                reason = f"{fault['input']!r} in {key} {reason}."
            raise WarmstartError(reason) from None


@dataclass(frozen=True)
class Recommendation:
    item: str
    score: float
    """Orders one list. Scores are not comparable between queries or models."""
    title: str | None


@dataclass(frozen=True)
class Answer:
    items: list[Recommendation]
    basis: list[str]
    """What the list rests on: `user`, `friends`, `history`, `popularity` as the fallback, or a similar `item`."""
    unknown: dict[str, list[str]]
    """IDs that the model has never met, by query key. `friends` and `history` are always present."""

    def to_dict(self) -> dict[str, Any]:
        """The answer as the command prints it in JSON."""
        return asdict(self)

    def to_frame(self) -> "pd.DataFrame":
        """The items as a pandas frame with the columns `item`, `score` and `title`."""
        try:
            import pandas as pd
        except ImportError:
            raise WarmstartError("to_frame needs pandas. Run `pip install pandas`, or use to_dict.") from None
        return pd.DataFrame(self.to_dict()["items"], columns=["item", "score", "title"])
