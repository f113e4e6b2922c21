"""JSON records: one on each line, in an array, or in the only array of an object."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

import duckdb

from warmstart.data.io.columns import Layout
from warmstart.data.io.table import Table, fetch_column
from warmstart.errors import WarmstartError
from warmstart.jsontext import TooDeepError, parse_json

_OBJECTS = "CREATE OR REPLACE TABLE objects AS SELECT json FROM read_json_objects($path, format = $format{})"
_UNWRAPPED = """CREATE OR REPLACE TABLE objects AS SELECT unnest(any_value(value)::JSON[]) AS json
    FROM objects, json_each(json) WHERE json_type(value, '$[0]') = 'OBJECT' HAVING count(*) = 1"""


def read_json(database: duckdb.DuckDBPyConnection, copy: Path, label: str, layout: Layout, is_array: bool) -> Table:
    """Values stay JSON until Python reads them: a type inferred for the whole column would round or quote IDs."""

    def place(row: int) -> str:
        if not has_lines:
            return f"record {row + 1}"
        with copy.open("rb") as lines:
            filled = (number for number, line in enumerate(lines, start=1) if line.strip())
            return f"line {next(islice(filled, row, None))}"

    def count_and_first_broken() -> tuple[int, int | None]:
        broken = "min(rowid) FILTER (json_type(json) IS DISTINCT FROM 'OBJECT')"
        return database.sql(f"SELECT count(*), {broken} FROM objects").fetchall()[0]

    has_lines = not is_array and not _read_wrapped(database, copy)
    if is_array:
        database.execute(_OBJECTS.format(""), {"path": str(copy), "format": "array"})
    elif has_lines:
        database.execute(_OBJECTS.format(", ignore_errors = true"), {"path": str(copy), "format": "newline_delimited"})
    rows, first_broken = count_and_first_broken()
    if not rows:
        return Table(label, {})
    if first_broken is not None:
        form = "valid JSON Lines. Write one whole object on each line" if has_lines else "an object with named values"
        raise WarmstartError(f"{label}, {place(first_broken)}: not {form}.")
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
                Table(label, {}, (), place).refuse(column, {code: f"{fault}. Mend or remove the value"})
        columns[role] = replace(column, values=values)
    return Table(label, columns, names, place)


def _read_wrapped(database: duckdb.DuckDBPyConnection, copy: Path) -> bool:
    """Fill the table `objects` if the file is one object with one array of records, as an API's reply is."""
    try:
        database.execute(_OBJECTS.format("") + " LIMIT 2", {"path": str(copy), "format": "unstructured"})
        if database.sql("SELECT count(*) FROM objects").fetchall() != [(1,)]:
            return False
        database.execute(_UNWRAPPED)
    except duckdb.Error:
        return False
    return bool(database.sql("SELECT count(*) FROM objects").fetchall()[0][0])
