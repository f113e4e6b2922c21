"""A table once it is read, whatever it was read from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NoReturn

import duckdb
import numpy as np

from warmstart.arrays import Array
from warmstart.errors import WarmstartError


@dataclass(frozen=True)
class Column:
    """Row r holds `values[codes[r]]`, so each distinct value is interpreted once. Code -1 is a missing value."""

    name: str
    values: list[Any]
    codes: Array


@dataclass(frozen=True)
class Table:
    source: str
    columns: dict[str, Column]
    """By role."""
    place: Callable[[int], str] = lambda row: f"row {row + 1}"
    notes: list[str] = field(default_factory=list)
    lists_every_id: bool = False
    """A matrix's empty rows and columns are users and items too."""

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())).codes)

    def refuse(self, column: Column, reasons: dict[int, str]) -> NoReturn:
        """Stop at the first row whose value has a reason against it. `reasons` is keyed by code."""
        row = int(np.isin(column.codes, list(reasons)).argmax())
        code = int(column.codes[row])
        value = repr(column.values[code])[:80]
        raise WarmstartError(f"{self.source}, {self.place(row)}: {value} in column {column.name!r} {reasons[code]}.")


def fetch_column(database: duckdb.DuckDBPyConnection, position: int, name: str) -> Column:
    """Dictionary-encode one column of the table `raw`."""
    cells = f"(SELECT rowid AS row, #{position + 1} AS value FROM raw)"
    database.execute(
        f"""CREATE OR REPLACE TABLE dictionary AS SELECT value, (row_number() OVER () - 1)::INTEGER AS code
        FROM (SELECT DISTINCT value FROM {cells} WHERE value IS NOT NULL)"""
    )
    distinct = database.sql("SELECT value FROM dictionary ORDER BY code")
    values = [value for (value,) in distinct.fetchall()]
    if str(distinct.types[0]) == "FLOAT":
        # The width decides how large a whole number can be trusted.
        values = [np.float32(value) for value in values]
    codes = database.sql(
        f"SELECT coalesce(code, -1) AS code FROM {cells} LEFT JOIN dictionary USING (value) ORDER BY row"
    )
    return Column(name, values, np.asarray(codes.fetchnumpy()["code"]))
