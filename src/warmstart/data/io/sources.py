"""Opening whatever the caller has as a `Table`: a file, a frame or a matrix."""

import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import numpy as np
import scipy.sparse as sp

from warmstart.compute.duck import connect
from warmstart.data.io.columns import Layout, is_attribute
from warmstart.data.io.delimited import LONGEST_RECORD, LONGEST_ROW, TextOptions, read_delimited, transcode
from warmstart.data.io.table import Column, Table, fetch_column
from warmstart.errors import WarmstartError, is_installed
from warmstart.jsontext import TooDeepError, parse_json


@contextmanager
def open_table(source: Any, kind: str, layout: Layout, options: TextOptions) -> Iterator[Table]:
    """Read the columns that `layout` asks for. Rows can be traced to their lines until the context ends."""
    is_path = isinstance(source, str | os.PathLike)
    label = os.fspath(source) if is_path else f"the {kind} table"
    with TemporaryDirectory(prefix="warmstart-") as scratch, connect() as database:
        try:
            if is_path:
                table = _read_file(database, Path(label), Path(scratch), layout, options)
            elif sp.issparse(source) and kind != "items":
                table = _read_matrix(source, label, layout)
            elif isinstance(source, getattr(sys.modules.get("pandas"), "DataFrame", ())):
                table = _read_pandas(source, label, layout)
            else:
                table = _read_frame(database, source, label, layout)
        except IsADirectoryError:
            raise WarmstartError(f"{label} is a folder. Name a file, or its kind with --dataset.") from None
        except OSError as error:
            raise WarmstartError(
                f"cannot read {label}: {error.strerror or error}. Check the path and the file."
            ) from None
        except (EOFError, zlib.error):
            raise WarmstartError(f"{label} is a truncated or damaged gzip file. Copy or export it again.") from None
        except duckdb.Error as error:
            cause = str(error).splitlines()[0]
            raise WarmstartError(f"cannot read {label}: {cause} Check that it is whole, or export it again.") from None
        if not len(table):
            raise WarmstartError(f"{label} has no rows of data. Check the export that made it.")
        yield table


def _read_file(
    database: duckdb.DuckDBPyConnection, path: Path, scratch: Path, layout: Layout, options: TextOptions
) -> Table:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".parquet", ".pq"):
        if not path.stat().st_size:
            raise WarmstartError(f"{path} is empty. Check the export that made it.")
        literal = re.sub(r"[*?\[]", r"[\g<0>]", str(path.absolute()))
        return _read_relation(database.read_parquet(literal, hive_partitioning=False), database, str(path), layout)
    copy = scratch / "copy"
    is_json = suffix in (".jsonl", ".ndjson", ".json")
    transcode(path, copy, options.encoding, LONGEST_RECORD if is_json else LONGEST_ROW)
    if is_json:
        return _read_json_lines(database, copy, str(path), layout)
    return read_delimited(database, copy, str(path), layout, options)


class _ArrowStream:
    def __init__(self, frame: Any) -> None:
        self.__arrow_c_stream__ = frame.lazy().collect().__arrow_c_stream__


def _read_frame(database: duckdb.DuckDBPyConnection, frame: Any, label: str, layout: Layout) -> Table:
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
    return _read_relation(database.view("frame"), database, label, layout, names)


def _read_relation(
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
        return "::VARCHAR" if role in ("time", "rating") or is_attribute(role) else ""

    cells = (f"#{index + 1}{cast(role, index)} AS c{index}" for role, index in taken.items())
    relation.project(", ".join(cells)).to_table("raw")
    return Table(label, {role: fetch_column(database, place, names[taken[role]]) for place, role in enumerate(taken)})


def _read_json_lines(database: duckdb.DuckDBPyConnection, copy: Path, label: str, layout: Layout) -> Table:
    """Values stay JSON until Python reads them: a type inferred for the whole column would round or quote IDs."""

    def place(row: int) -> str:
        with copy.open("rb") as lines:
            filled = (number for number, line in enumerate(lines, start=1) if line.strip())
            return f"line {next(islice(filled, row, None))}"

    objects = "read_json_objects($path, format = 'newline_delimited', ignore_errors = true)"
    database.execute(f"CREATE TABLE objects AS SELECT json FROM {objects}", {"path": str(copy)})
    broken = "min(rowid) FILTER (json_type(json) IS DISTINCT FROM 'OBJECT')"
    rows, first_broken = database.sql(f"SELECT count(*), {broken} FROM objects").fetchall()[0]
    if not rows:
        raise WarmstartError(f"{label} is empty. Check the export that made it.")
    if first_broken is not None:
        raise WarmstartError(
            f"{label}, {place(first_broken)}: not valid JSON Lines. Write one whole object on each line."
        )
    names = sorted(key for (key,) in database.sql("SELECT DISTINCT unnest(json_keys(json)) FROM objects").fetchall())
    columns = {}
    for role, index in layout.match(names, label).items():
        pointer = "/" + names[index].replace("~", "~0").replace("/", "~1")
        database.execute("CREATE OR REPLACE TABLE raw AS SELECT json_extract(json, ?)::VARCHAR FROM objects", [pointer])
        column = fetch_column(database, 0, names[index])
        values = []
        for code, text in enumerate(column.values):
            try:
                values.append(parse_json(text))
            except ValueError as error:
                fault = error if isinstance(error, TooDeepError) else "cannot be read as JSON"
                Table(label, {}, place).refuse(column, {code: f"{fault}. Mend or remove the value"})
        columns[role] = replace(column, values=values)
    return Table(label, columns, place)


def _read_pandas(frame: Any, label: str, layout: Layout) -> Table:
    """pandas encodes its own columns: DuckDB types an object column from a sample, and rounds what does not fit."""
    series = [values for _, values in frame.items()]
    series += [frame.index.get_level_values(name) for name in frame.index.names if name and name not in frame.columns]
    names = [str(values.name) for values in series]
    columns = {}
    for role, index in layout.match(names, label).items():
        cells = series[index].astype(str) if role == "time" else series[index]
        if is_attribute(role) or (role == "rating" and cells.dtype.kind == "O"):
            cells = cells.astype(object).map(_hashable)
        try:
            codes, distinct = cells.factorize()
        except (TypeError, NotImplementedError):
            raise WarmstartError(
                f"{label}: column {names[index]!r} holds lists. Give each value its own row."
            ) from None
        columns[role] = Column(names[index], list(distinct.to_numpy()), codes)
    return Table(label, columns)


def _hashable(cell: Any) -> Any:
    if isinstance(cell, list | tuple | set | np.ndarray):
        return tuple(str(value) for value in cell if value is not None)
    return str(cell) if isinstance(cell, dict) else cell


def _read_matrix(matrix: Any, label: str, layout: Layout) -> Table:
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
        Column("values", ratings.tolist(), rating_codes),
    ]
    roles = layout.roles + [role for role in layout.incidental if role.name == "rating"]
    by_role = {role.name: column for role, column in zip(roles, columns, strict=False)}
    return Table(label, by_role, lambda at: f"entry ({entries.row[at]}, {entries.col[at]})", lists_every_id=True)
