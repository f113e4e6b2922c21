"""The rows of one table that have all their IDs, and the account of how they were read."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from warmstart.arrays import Array
from warmstart.data.io.table import Column, Table
from warmstart.data.io.values import id_column, row_counts
from warmstart.errors import WarmstartError

_TOTALS = {"total", "totals", "grand total", "sum"}


@dataclass
class KeptRows:
    table: Table
    ids: list[Column]
    kept: Array
    counts: dict[str, int]
    used: list[tuple[str, Column]] = field(default_factory=list)
    """Each column that was read follows its role."""

    @classmethod
    def of(cls, table: Table, *roles: str) -> Self:
        columns = [id_column(table, role) for role in roles]
        whole = np.all([column.codes >= 0 for column in columns], axis=0)
        # Files that were joined end to end repeat their header. A column named by its number has none.
        header = np.all([_spells(column, column.name) for column in columns], axis=0)
        if len(columns) == 2:
            first, second = columns
            if (swapped := _spells(first, second.name) & _spells(second, first.name)).any():
                raise WarmstartError(
                    f"{table.source}, {table.place(int(swapped.argmax()))}: the header repeats with its columns in "
                    "another order. Give all rows the same order."
                )
        if not (kept := whole & ~header).any():
            names = " and ".join(repr(column.name) for column in columns)
            raise WarmstartError(
                f"{table.source}: no row has an ID in {names}. Check that these are the right columns."
            )
        counts = {"rows lacking an ID skipped": int((~whole).sum()), "repeated headers skipped": int(header.sum())}
        ids = [replace(column, codes=column.codes[kept]) for column in columns]
        return cls(table, ids, kept, counts, list(zip(roles, columns, strict=True)))

    def without_total(self, known: Container[str]) -> Self:
        """A spreadsheet's last row may sum the others, and name that where an ID would be."""
        (column,) = self.ids
        last = column.values[column.codes[-1]]
        if len(self) == 1 or last in known or last.lower().removesuffix(":") not in _TOTALS:
            return self
        kept = self.kept.copy()
        kept[np.flatnonzero(kept)[-1]] = False
        counts = self.counts | {"rows of totals skipped": 1}
        return replace(self, ids=[replace(column, codes=column.codes[:-1])], kept=kept, counts=counts)

    def __len__(self) -> int:
        return len(self.ids[0].codes)

    def has_read(self, role: str) -> bool:
        return any(each == role for each, _ in self.used)

    def distinct(self, position: int) -> set[str]:
        column = self.ids[position]
        if self.table.lists_every_id:
            return set(column.values)
        return {column.values[code] for code in np.flatnonzero(row_counts(column)).tolist()}

    def indices(self, position: int, index_of: Mapping[str, int]) -> Array:
        column = self.ids[position]
        indices: Array = np.array([index_of.get(id_, -1) for id_ in column.values], np.int32)[column.codes]
        return indices

    def note(self) -> str:
        table, read = self.table, {column.name for _, column in self.used}
        taken = ", ".join(f"{role.split('.')[-1]} = {column.name!r}" for role, column in self.used)
        unread = ", ".join(repr(name) for name in table.names if name and name not in read)
        counts = [f"{what}: {count:,}" for what, count in self.counts.items() if count]
        parts = [f"{table.source}: {len(table):,} rows", f"columns {taken}", unread and f"not read: {unread}"]
        return "; ".join(filter(None, [*parts, *table.notes, *counts]))


def _spells(column: Column, name: str) -> Array:
    spellings = set() if name.isdigit() else {name, name.lower(), name.upper(), name.title()}
    return np.isin(column.codes, [code for code, id_ in enumerate(column.values) if id_ in spellings])
