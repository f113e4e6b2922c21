"""What a table says about each item or user: a category, say, a price or a description."""

import ast
import csv
import re
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Self

import numpy as np

from warmstart.arrays import (
    Array,
    Arrays,
    Sparse,
    from_rows,
    matrix_from_arrays,
    matrix_to_arrays,
    nest,
    ranges,
    row,
    unnest,
    without_rows,
)
from warmstart.caching import cached_property
from warmstart.data.ids import IdMap
from warmstart.data.words import words_in
from warmstart.text import normalised

# Between a label's name and its value. No name holds it.
_JOIN = "\x1f"
# A value of more characters and more words than these is prose.
_LONGEST_PHRASE, _MOST_WORDS = 40, 12
# Elsewhere a comma is part of a value, as in "Home, garden and tools".
_COMMA_LISTS = re.compile(r"(.*[ _-])?(tag|genre|keyword|topic|categories|labels)s?")
# A database writes an array between braces, and DuckDB a list between brackets, with quotes only where needed.
_ARRAY = re.compile(r'\{(?!\s*["\'][^"\']*["\']\s*:)([^{}]*)\}|\[([^][]*)\]')
# A whole number that was stored as a float, or a date that was stored as its midnight.
_PADDED = re.compile(r"(-?\d+)\.0+|(\d{4}-\d\d-\d\d)[t ]00:00:00(\.0+)?")
# Not NA, which is also a region.
_MISSING = re.compile(r"|nan|null|\\n|#?n/a|#name\?|#(div/0|value|ref|num|null|spill|calc)!", re.IGNORECASE)


def label(name: str, value: object) -> str:
    """One spelling for a cell and for a filter, whether either was given as text, as a number or as a date."""
    text = _folded(value.decode(errors="replace") if isinstance(value, bytes) else str(value))
    padded = _PADDED.fullmatch(text)
    return f"{_folded(name)}{_JOIN}{(padded[1] or padded[2]) if padded else text}"


def labels_in(name: str, cell: object) -> list[str]:
    """A cell holds one value, a list, a list written out as text, values between `|` or `;`, or prose."""
    if isinstance(cell, str) and cell.lstrip().startswith("["):
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            cell = [None if value is None else str(value) for value in ast.literal_eval(cell.strip())]
    if isinstance(cell, str) and (array := _ARRAY.fullmatch(cell.strip())):
        with suppress(csv.Error):
            cell = next(csv.reader([array[1] or array[2] or ""], escapechar="\\", skipinitialspace=True))
    if isinstance(cell, list | tuple):
        values = list(cell)
    elif isinstance(cell, str):
        values = re.split("[|;,]" if _COMMA_LISTS.fullmatch(_folded(name)) else "[|;]", cell)
        values = [cell] if any(map(is_prose, values)) else values
    else:
        values = [cell]
    return [label(name, value) for value in values if value is not None and not _MISSING.fullmatch(str(value).strip())]


def plain_cell(cell: object) -> object:
    """A frame's value becomes JSON's, with None for a missing one, so that events and profiles read as tables do."""
    if isinstance(cell, list | tuple | np.ndarray):
        return [value for value in map(_plain_value, cell) if value is not None]
    return _plain_value(cell)


def _plain_value(value: object) -> object:
    if type(value).__name__ in ("NAType", "NaTType") or (isinstance(value, np.datetime64) and np.isnat(value)):
        return None
    if isinstance(value, np.generic):
        value = value.astype("datetime64[us]").item() if isinstance(value, np.datetime64) else _item(value)
    return str(value) if isinstance(value, date | Decimal) else value


def _item(value: np.generic) -> object:
    """A float32 0.1 stays 0.1."""
    return float(str(value)) if isinstance(value, np.floating) else value.item()


def is_prose(value: str) -> bool:
    """Prose counts by its words, and is not a value that others could share."""
    return len(value) > _LONGEST_PHRASE and len(words_in(value[:1000])) > _MOST_WORDS


def overridden(labels: Iterable[str], later: Mapping[str, Iterable[str]]) -> list[str]:
    """`later` has labels by name, which replace all those of that name."""
    kept = (text for text in labels if name_and_value(text)[0] not in later)
    return sorted({*kept, *(text for texts in later.values() for text in texts)})


def by_name(labels: Iterable[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for text in labels:
        groups.setdefault(name_and_value(text)[0], []).append(text)
    return groups


def attribute_name(given: str) -> str:
    return _folded(given)


def name_and_value(text: str) -> tuple[str, str]:
    name, _, value = text.partition(_JOIN)
    return name, value


def _folded(text: str) -> str:
    storable = text.encode(errors="replace").decode()
    return normalised("NFKC", storable).replace(_JOIN, " ").strip().casefold()


@dataclass(frozen=True, eq=False)
class Attributes:
    labels: IdMap
    """Each is an attribute's name with one of its values."""
    matrix: Sparse
    """Items, or users, by labels."""

    @classmethod
    def of(cls, items: Sequence[Iterable[str]]) -> Self:
        """From each item's labels."""
        index = {text: place for place, text in enumerate(sorted({text for texts in items for text in texts}))}
        return cls(IdMap.of(index), from_rows([[index[text] for text in texts] for texts in items], len(index)))

    def without(self, rows: Array) -> Self:
        """These rows lose their labels, and a label that no other row has is gone."""
        matrix = without_rows(self.matrix, rows)
        kept = np.unique(matrix.indices)
        return type(self)(IdMap.of(map(self.labels.__getitem__, kept.tolist())), matrix[:, kept])

    def labels_of(self, item: int) -> list[str]:
        return [self.labels[place] for place in row(self.matrix, item).tolist()]

    @cached_property
    def names(self) -> set[str]:
        return {name_and_value(text)[0] for text in self.labels}

    def having(self, text: str) -> Array:
        """The items that have a label."""
        place = self.labels.find(text)
        return row(self.by_label, place) if place >= 0 else np.empty(0, np.int32)

    def span(self, name: str) -> range:
        """The labels of one attribute are sorted together."""
        return range(*(bisect_left(self.labels, name + end) for end in (_JOIN, chr(ord(_JOIN) + 1))))

    def having_any(self, places: Array) -> Array:
        """The items that have one of these labels, perhaps repeatedly."""
        starts = self.by_label.indptr
        return np.asarray(self.by_label.indices[ranges(starts[places], starts[places + 1] - starts[places])])

    @cached_property
    def by_label(self) -> Sparse:
        return self.matrix.T.tocsr()

    def to_arrays(self) -> Arrays:
        return nest("labels", self.labels.to_arrays()) | nest("matrix", matrix_to_arrays(self.matrix))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self | None:
        if not arrays:
            return None
        labels = IdMap.from_arrays(unnest("labels", arrays))
        return cls(labels, matrix_from_arrays(unnest("matrix", arrays), len(labels)))
