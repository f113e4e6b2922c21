"""From a release's files to a `Dataset`, through the readers of anyone's data."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from warmstart.arrays import Arrays
from warmstart.data.dataset import Dataset
from warmstart.errors import WarmstartError

UNPACK_AGAIN = "Download and unpack the archive again."
REVIEWS = {"user": object, "item": object, "stars": float, "time": float}
TIES = {"user": object, "friend": object}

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
    """These columns were parsed from the source. Without them, the source is read as it is."""
    notes: Sequence[str] = ()


def table_of(records: Sequence[Sequence[Any]], dtypes: Mapping[str, type]) -> Arrays:
    """Return a column for each name. A missing float becomes NaN, which DuckDB reads as null."""
    return {
        name: np.fromiter((record[place] for record in records), dtype, len(records))
        for place, (name, dtype) in enumerate(dtypes.items())
    }


def assemble(interactions: Part, friends: Part | None = None, items: Part | None = None, **options: Any) -> Dataset:
    """`Dataset.load`, with its notes and errors naming the files that the tables were made from.

    Every row is a like, as in the papers.
    """
    given = {"interactions": interactions, "friends": friends, "items": items}
    parts = {kind: part for kind, part in given.items() if part is not None}
    tables: dict[str, Any] = {kind: part.source if part.rows is None else part.rows for kind, part in parts.items()}

    def reworded(message: str) -> str:
        for kind, part in parts.items():
            message = message.replace(f"the {kind} table", str(part.source))
        message = _ASIDE_ON_OPTIONS.sub("", message)
        return _ADVICE_ON_OPTIONS.sub(f" {UNPACK_AGAIN} A changed copy can be read as your own data.", message)

    try:
        data = Dataset.load(**tables, **options, all_likes=True)
    except WarmstartError as error:
        raise WarmstartError(reworded(str(error))) from None
    notes = []
    for note, part in zip(data.notes, parts.values(), strict=True):
        notes.append("; ".join([reworded(note), *part.notes]))
    return replace(data, notes=tuple(notes), time_fault=data.time_fault and reworded(data.time_fault))
