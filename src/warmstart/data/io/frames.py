"""Frames, matrices and DuckDB's relations as tables."""

from typing import Any

import duckdb
import numpy as np
import scipy.sparse as sp

from warmstart.data.io.columns import Layout, is_attribute, is_text
from warmstart.data.io.table import Column, Table, fetch_column
from warmstart.errors import WarmstartError, is_installed


class _ArrowStream:
    def __init__(self, frame: Any) -> None:
        self.__arrow_c_stream__ = frame.lazy().collect().__arrow_c_stream__


def read_frame(database: duckdb.DuckDBPyConnection, frame: Any, label: str, layout: Layout) -> Table:
    is_polars = hasattr(frame, "collect_schema")
    try:
        # DuckDB reads Polars through pyarrow, which is optional. The Arrow C stream needs no library.
        database.register("frame", _ArrowStream(frame) if is_polars and not is_installed("pyarrow") else frame)
    except duckdb.InvalidInputException:
        raise WarmstartError(
            f"{label} is a {type(frame).__name__}. Pass a path, a pandas, Polars or Arrow frame, "
            "or (for interactions and friends) a SciPy sparse matrix."
        ) from None
    # DuckDB renames columns whose names differ only in case, which would hide that they are ambiguous.
    names = frame.collect_schema().names() if is_polars else getattr(frame, "column_names", None)
    return read_relation(database.view("frame"), database, label, layout, names)


def read_relation(
    relation: duckdb.DuckDBPyRelation,
    database: duckdb.DuckDBPyConnection,
    label: str,
    layout: Layout,
    names: list[str] | None = None,
) -> Table:
    names = names or relation.columns
    taken = layout.match(names, label)

    def cast(role: str, index: int) -> str:
        """To text, since Python could take neither a zoned time without pytz nor every other type there is."""
        if is_attribute(role) and relation.types[index].id in ("list", "array"):
            return "::VARCHAR[]"
        return "::VARCHAR" if is_text(role) else ""

    cells = (f"#{index + 1}{cast(role, index)} AS c{at}" for at, (role, index) in enumerate(taken.items()))
    database.execute("DROP TABLE IF EXISTS raw")
    relation.project(", ".join(cells)).to_table("raw")
    columns = {
        role: fetch_column(database, place, names[taken[role]], layout.may_hold_plain_times(role))
        for place, role in enumerate(taken)
    }
    return Table(label, columns, names)


def read_pandas(frame: Any, label: str, layout: Layout) -> Table:
    """pandas encodes its own columns: DuckDB types an object column from a sample, and rounds what does not fit."""
    series = [values for _, values in frame.items()]
    series += [frame.index.get_level_values(name) for name in frame.index.names if name and name not in frame.columns]
    names = [str(values.name) for values in series]
    columns = {}
    for role, index in layout.match(names, label).items():
        cells = (
            series[index].astype(str) if "time" in role.partition("#")[0] and not is_attribute(role) else series[index]
        )
        if is_attribute(role) or (is_text(role) and cells.dtype.kind == "O"):
            cells = cells.astype(object).map(_hashable)
        try:
            codes, distinct = cells.factorize()
        except (TypeError, NotImplementedError):
            raise WarmstartError(
                f"{label}: column {names[index]!r} holds lists. Give each value its own row."
            ) from None
        columns[role] = Column(names[index], list(distinct.to_numpy()), codes)
    return Table(label, columns, names)


def _hashable(cell: Any) -> Any:
    if isinstance(cell, list | tuple | set | np.ndarray):
        return tuple(str(value) for value in cell if value is not None)
    return str(cell) if isinstance(cell, dict) else cell


def read_matrix(matrix: Any, label: str, layout: Layout) -> Table:
    """Row and column numbers are the IDs, and a non-zero entry is a pair."""
    entries = sp.coo_array(matrix, copy=True)
    if entries.ndim != 2:
        raise WarmstartError(f"{label} must be a matrix with two dimensions, one row per user.")
    entries.sum_duplicates()
    entries.eliminate_zeros()
    ratings, rating_codes = np.unique(entries.data.astype(np.float64), return_inverse=True)
    columns = [
        Column("rows", list(range(entries.shape[0])), entries.row),
        Column("columns", list(range(entries.shape[1])), entries.col),
        Column("value", ratings.tolist(), rating_codes),
    ]
    roles = layout.roles + [role for role in layout.incidental if role.name in ("rating", "friends.weight")]
    by_role = {role.name: column for role, column in zip(roles, columns, strict=False)}
    return Table(label, by_role, (), lambda at: f"entry ({entries.row[at]}, {entries.col[at]})", lists_every_id=True)
