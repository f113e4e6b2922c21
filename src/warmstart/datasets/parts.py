"""From a release's files to a `Dataset`, through the readers of anyone's data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from warmstart.data.dataset import Dataset
from warmstart.errors import WarmstartError

UNPACK_AGAIN = "Download and unpack the archive again."
REVIEWS = pa.schema({"user": pa.string(), "item": pa.string(), "stars": pa.float64(), "time": pa.float64()})
TIES = pa.schema({"user": pa.string(), "friend": pa.string()})

Review = tuple[str, str, float | None, float | None]
Tie = tuple[str, str]

# The sentences from the first that advises an option, such as --separator, which a published dataset does not take.
_ADVICE_ON_OPTIONS = re.compile(r"(?<=\.) [A-Z][^.]* --(?!min-rating).*")
_ASIDE_ON_OPTIONS = re.compile(r" \(--[^)]*\)")


@dataclass(frozen=True)
class Part:
    """The interactions, the friends or the items."""

    source: Path | str
    rows: Any = None
    """An Arrow table made from the source. Without one, the source is read as it is."""
    notes: Sequence[str] = ()


def table_of(records: Sequence[Sequence[Any]], schema: pa.Schema) -> pa.Table:
    columns = [pa.array([record[place] for record in records], field.type) for place, field in enumerate(schema)]
    return pa.table(columns, schema=schema)


def assemble(interactions: Part, friends: Part | None = None, items: Part | None = None, **options: Any) -> Dataset:
    """`Dataset.load`, with its notes and errors naming the files that the tables were made from."""
    given = {"interactions": interactions, "friends": friends, "items": items}
    parts = {kind: part for kind, part in given.items() if part is not None}
    tables: dict[str, Any] = {kind: part.source if part.rows is None else part.rows for kind, part in parts.items()}

    def reworded(message: str) -> str:
        for kind, part in parts.items():
            message = message.replace(f"the {kind} table", str(part.source))
        message = _ASIDE_ON_OPTIONS.sub("", message)
        return _ADVICE_ON_OPTIONS.sub(f" {UNPACK_AGAIN} A changed copy can be read as your own data.", message)

    try:
        data = Dataset.load(**tables, **options)
    except WarmstartError as error:
        raise WarmstartError(reworded(str(error))) from None
    notes = []
    for note, part in zip(data.notes, parts.values(), strict=True):
        notes.append("; ".join([reworded(note), *part.notes]))
    return replace(data, notes=tuple(notes), time_fault=data.time_fault and reworded(data.time_fault))
