"""A table once it is read, whatever it was read from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

import duckdb
import numpy as np

from warmstart.arrays import Array
from warmstart.errors import WarmstartError
from warmstart.events import UNTIMED

# These forms have one reading whatever the rest of their column holds, so they need not become Python's objects.
_PLAIN_MOMENT = rf"""CASE WHEN value IS NULL THEN {UNTIMED}
    WHEN regexp_full_match(value, '[1-9]\d{{8,9}}') THEN TRY_CAST(value AS BIGINT) * 1000000
    WHEN regexp_full_match(value, '[1-9]\d{{12}}') THEN TRY_CAST(value AS BIGINT) * 1000
    WHEN regexp_full_match(value, '(19[89]|20\d)\d-\d\d-\d\d[T ]([01]\d|2[0-3]):\d\d:\d\d(\.\d{{1,6}})?(Z|\+00)?')
    THEN epoch_us(TRY_CAST(value AS TIMESTAMP)) END"""


@dataclass(frozen=True)
class Column:
    """Row r holds `values[codes[r]]`, so each distinct value is interpreted once. Code -1 is a missing value."""

    name: str
    values: list[Any]
    codes: Array
    moments: Array | None = None
    """A column of plain times has each row's here, in microseconds or as `UNTIMED`, in place of values."""

    @classmethod
    def of_moments(cls, name: str, moments: Array) -> "Column":
        return cls(name, [], np.broadcast_to(np.int32(-1), len(moments)), moments)

    def spelt(self) -> "Column":
        if self.moments is None:
            return self
        distinct, codes = np.unique(self.moments.view("datetime64[us]"), return_inverse=True)
        return Column(self.name, distinct.astype(str).tolist(), np.where(self.moments == UNTIMED, -1, codes))


@dataclass(frozen=True)
class Table:
    source: str
    columns: dict[str, Column]
    """By the keys of `Layout.match`."""
    names: Sequence[str] = ()
    """These are all the source's columns, whether or not they were fetched."""
    place: Callable[[int], str] = lambda row: f"row {row + 1}"
    notes: list[str] = field(default_factory=list)
    lists_every_id: bool = False
    """A matrix's empty rows and columns are users and items too."""

    def __len__(self) -> int:
        return next((len(column.codes) for column in self.columns.values()), 0)

    def candidates(self, role: str) -> list[tuple[int, Column]]:
        """The columns that could fill a role, each after its tier, the likeliest first. A named one has tier -1."""
        if role in self.columns:
            return [(-1, self.columns[role])]
        found = ((key.split("#"), column) for key, column in self.columns.items() if not key.endswith(".attribute"))
        return sorted(((int(key[1]), column) for key, column in found if key[0] == role), key=lambda each: each[0])

    def doubt(self, role: str, columns: Sequence[Column]) -> str:
        rivals = " or ".join(repr(column.name) for column in columns)
        remedy = f"Name it with --column {role}=NAME (`columns=` in Python)."
        return f"{self.source}: the {role} column could be {rivals}. {remedy}"

    def refuse(self, column: Column, reasons: dict[int, str]) -> NoReturn:
        """Stop at the first row whose value has a reason against it. `reasons` is keyed by code."""
        row = int(np.isin(column.codes, list(reasons)).argmax())
        code = int(column.codes[row])
        value = repr(column.values[code])[:80]
        raise WarmstartError(f"{self.source}, {self.place(row)}: {value} in column {column.name!r} {reasons[code]}.")


def fetch_column(database: duckdb.DuckDBPyConnection, position: int, name: str, may_be_times: bool = False) -> Column:
    """Dictionary-encode one column of the table `raw`, unless it is text that is all plain times."""
    cells = f"(SELECT rowid::INTEGER AS row, #{position + 1} AS value FROM raw)"
    if may_be_times:
        read = database.sql(f"SELECT coalesce({_PLAIN_MOMENT}, 0)::BIGINT AS moment FROM {cells}")
        if (moments := np.asarray(read.fetchnumpy()["moment"])).all() and (moments > 0).any():
            return Column.of_moments(name, moments)
    database.execute(
        f"""CREATE OR REPLACE TABLE dictionary AS SELECT value, (row_number() OVER () - 1)::INTEGER AS code
        FROM (SELECT DISTINCT value FROM {cells} WHERE value IS NOT NULL)"""
    )
    distinct = database.sql("SELECT value FROM dictionary ORDER BY code")
    values = [value for (value,) in distinct.fetchall()]
    if str(distinct.types[0]) == "FLOAT":
        # The width decides how large a whole number can be trusted.
        values = [np.float32(value) for value in values]
    found = database.sql(f"SELECT row, coalesce(code, -1) AS code FROM {cells} LEFT JOIN dictionary USING (value)")
    rows, unordered = found.fetchnumpy().values()
    codes = np.empty(len(rows), np.int32)
    codes[rows] = unordered
    return Column(name, values, codes)
