"""Delimited text. DuckDB splits it, with every setting fixed that could let it misread in silence."""

import csv
import gzip
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import duckdb

from warmstart.data.io.columns import Layout
from warmstart.data.io.header import Header, find_header
from warmstart.data.io.table import Table, fetch_column
from warmstart.errors import WarmstartError, warn

# In bytes, these are DuckDB's limits for a row of delimited text and for a JSON object.
LONGEST_ROW, LONGEST_RECORD = 2_000_000, 16_000_000
_NO_HEADER_HINT = " If the file has no header, pass --no-header; if the separator was missed, --separator."


@dataclass(frozen=True)
class TextOptions:
    header: bool = True
    separator: str | None = None
    encoding: str = "utf-8"
    quoting: bool | None = None


@dataclass(frozen=True)
class _Dialect:
    names: list[str]
    separator: str
    skip: int
    """Lines before the first row of data."""
    quote: str


def transcode(path: Path, target: Path, encoding: str, longest: int, is_json: bool) -> bool:
    """Copy text to plain UTF-8 with one kind of line end, emptying the rows that hold only separators.

    DuckDB refuses mixed line ends, needs a download for most encodings, and would take the path for a pattern.
    The result is whether it is a JSON array, which may be one line of any length.
    """
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    remedy = "Name its encoding with --encoding (`encoding=` in Python), such as cp1252 or utf-16"
    number, is_array = 1, None if is_json else False
    try:
        with opener(path, "rt", encoding=encoding, errors="surrogateescape") as lines, target.open("wb") as copy:
            for number, line in enumerate(iter(lambda: lines.readline(longest + 2), ""), start=1):
                line = line.removeprefix("\ufeff")
                if is_array is None and line.strip():
                    is_array = line.lstrip().startswith("[")
                if len(encoded := line.encode()) > longest and not is_array:
                    raise WarmstartError(
                        f"{path}, line {number}: this line has over {longest:,} bytes, which is the most for a row. "
                        "Shorten it, or check that the file has line ends."
                    )
                copy.write(encoded if is_json or line.strip(' \t\n,;|"') or line.count('"') % 2 else b"\n")
    except UnicodeError:
        raise WarmstartError(
            f"{path}, line {number}: this is not {encoding} text. {remedy}. "
            "Other formats are told by their names: .gz, .parquet, .json, .xlsx, .db. Save any other sheet as .xlsx."
        ) from None
    except LookupError:
        raise WarmstartError(f"{encoding!r} is not a text encoding. Try utf-8, cp1252 or utf-16.") from None
    return bool(is_array)


def read_delimited(
    database: duckdb.DuckDBPyConnection, copy: Path, source: str, layout: Layout, options: TextOptions
) -> Table:
    """Read the transcoded `copy` of a file."""
    if (header := find_header(database, copy, layout, options.separator, titled=options.header)) is None:
        return Table(source, {})
    dialect, taken, notes = _find_columns(header, source, layout, options)
    fault = _try_reading(database, copy, dialect)
    # Tab-separated files often use no quoting at all, and then a quote is just a character.
    if dialect.separator == "\t" and options.quoting is None and (fault or _swallowed_rows(database, dialect)):
        unquoted = replace(dialect, quote="")
        if not _try_reading(database, copy, unquoted) and not _mostly_quoted(database):
            dialect, fault = unquoted, None
            notes.append("it does not seem to use quoting, so quotes were kept as text (--quoting overrules that)")
        elif not fault:
            fault = _try_reading(database, copy, dialect)
    if fault:
        raise WarmstartError(_explain(fault, copy, source, dialect))

    def place(row: int) -> str:
        return f"line {_line_of(copy, dialect, row, count_blank=False)}"

    if options.quoting is None and (suspects := _swallowed_rows(database, dialect)):
        warn(
            f"{source}, {place(suspects[0])}: a quoted value spans lines that look like rows, and they were read as "
            "its text. If the quotes are stray, pass --no-quoting; if they are meant, --quoting."
        )
    columns = {
        role: fetch_column(database, index, dialect.names[index], layout.may_hold_plain_times(role))
        for role, index in taken.items()
    }
    return Table(source, columns, dialect.names, place, notes)


def _find_columns(
    header: Header, source: str, layout: Layout, options: TextOptions
) -> tuple[_Dialect, dict[str, int], list[str]]:
    dialect = _Dialect(header.names, header.separator, header.line, "" if options.quoting is False else '"')
    # One --no-header covers all the files, so a file that plainly has a header keeps it.
    if options.header or layout.is_header(header.names):
        notes = [f"lines above the header, skipped: {header.titles}"] if header.titles else []
        return dialect, layout.match(header.names, source, _NO_HEADER_HINT), notes
    names = [str(place + 1) for place in range(len(header.names))]
    return replace(dialect, names=names, skip=header.line - 1), layout.by_position(len(names), source), []


def _try_reading(database: duckdb.DuckDBPyConnection, copy: Path, dialect: _Dialect) -> str | None:
    """Fill the table `raw`, or return DuckDB's complaint."""
    width = len(dialect.names)
    columns = ", ".join(f"c{index}: 'VARCHAR'" for index in range(width))
    try:
        database.execute(
            f"""CREATE OR REPLACE TABLE raw AS FROM read_csv($path, auto_detect = false, header = false,
            skip = {dialect.skip}, columns = {{{columns}}}, delim = $separator, quote = $quote, escape = $quote,
            comment = '', strict_mode = true, hive_partitioning = false)""",
            {"path": str(copy), "separator": dialect.separator, "quote": dialect.quote},
        )
    except duckdb.Error as error:
        return str(error)
    return None


def _swallowed_rows(database: duckdb.DuckDBPyConnection, dialect: _Dialect) -> list[int]:
    """Rows that span lines, each of them as wide as a row: two stray quotes make one value of all between them."""
    text = "concat_ws($separator, *COLUMNS(* EXCLUDE rowid))"
    widths = f"list_transform(string_split({text}, chr(10)), lambda line: len(string_split(line, $separator)))"
    query = f"""SELECT rowid FROM (SELECT rowid, coalesce(COLUMNS(*), '') FROM raw) WHERE contains({text}, chr(10))
        AND list_distinct({widths}) = [{len(dialect.names)}] ORDER BY rowid"""
    return [row for (row,) in database.execute(query, {"separator": dialect.separator}).fetchall()]


def _mostly_quoted(database: duckdb.DuckDBPyConnection) -> bool:
    """A file that quotes whole columns does use quoting, and its odd quote is damage."""
    query = """SELECT avg((COLUMNS(*) LIKE '"%"')::INTEGER) > 0.5 FROM raw"""
    return any(database.sql(query).fetchall()[0])


def _explain(fault: str, copy: Path, source: str, dialect: _Dialect) -> str:
    record = re.search(r"on Line: (\d+)", fault)
    where = source
    if record:
        where += f", line {_line_of(copy, dialect, int(record[1]) - dialect.skip - 1, count_blank=True)}"
    if counts := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", fault):
        problem = "more" if int(counts[2]) > int(counts[1]) else "fewer"
        return (
            f"{where}: this row has {problem} fields than the {counts[1]} that the table starts with, split at "
            f"{dialect.separator!r}. Mend or remove the row, and quote a value that holds the separator; "
            "or, if the separator is another, give --separator."
        )
    if "Maximum line size" in fault:
        return (
            f"{where}: with the lines that its quotes take in, this row has over {LONGEST_ROW:,} bytes, which is the "
            "most for a row. Shorten it, or close a quote that is left open; if the file uses no quoting, pass "
            "--no-quoting."
        )
    if "unterminated quote" in fault:
        return (
            f'{where}: a quoted value does not end where it should. Close it, and write a quote inside it as ""; '
            "or, if the file uses no quoting, pass --no-quoting."
        )
    return f"{where}: cannot be read as delimited text. {fault.splitlines()[0]}"


def _line_of(copy: Path, dialect: _Dialect, row: int, *, count_blank: bool) -> int:
    """The line on which a row starts. DuckDB counts rows, and a quoted value can span lines."""
    line = 0
    with copy.open(encoding="utf-8") as lines, suppress(csv.Error):
        body = islice(lines, dialect.skip, None)
        records = csv.reader(body, delimiter=dialect.separator[0], quotechar=dialect.quote or None)
        for record in records:
            if record or count_blank:
                if row == 0:
                    break
                row -= 1
            line = records.line_num
    return dialect.skip + line + 1
