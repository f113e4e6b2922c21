"""Delimited text. DuckDB splits it, with every setting fixed that could let it misread in silence."""

import csv
import gzip
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import duckdb

from warmstart.data.columns import Layout
from warmstart.data.table import Table, fetch_column
from warmstart.errors import WarmstartError

HEADER_WITHIN_LINES = 30
_NO_HEADER_HINT = " If the file has no header, pass --no-header; if the separator was missed, --separator."


@dataclass(frozen=True)
class TextOptions:
    header: bool = True
    separator: str | None = None
    encoding: str = "utf-8"


@dataclass(frozen=True)
class _Dialect:
    names: list[str]
    separator: str
    skip: int
    """Lines before the first row of data."""
    quote: str = '"'


def transcode(path: Path, target: Path, encoding: str) -> None:
    """Copy text to plain UTF-8 with one kind of line end, emptying the rows that hold only separators.

    DuckDB refuses mixed line ends, needs a download for most encodings, and would take the path for a pattern.
    """
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    remedy = "Name its encoding with --encoding (`encoding=` in Python), such as cp1252 or utf-16"
    number = 1
    try:
        with opener(path, "rt", encoding=encoding, errors="surrogateescape") as lines, target.open("wb") as copy:
            for number, line in enumerate(lines, start=1):  # noqa: B007
                line = line.removeprefix("\ufeff")
                copy.write(line.encode() if line.strip(' \t\n,;|"') or line.count('"') % 2 else b"\n")
    except UnicodeError:
        raise WarmstartError(
            f"{path}, line {number}: this is not {encoding} text. {remedy}. "
            "Other formats are told by their names: .gz, .parquet, .jsonl. Save a spreadsheet as CSV."
        ) from None
    except LookupError:
        raise WarmstartError(f"{encoding!r} is not a text encoding. Try utf-8, cp1252 or utf-16.") from None


def read_delimited(
    database: duckdb.DuckDBPyConnection, copy: Path, source: str, layout: Layout, options: TextOptions
) -> Table:
    """Read the transcoded `copy` of a file."""
    dialect, taken, notes = _find_columns(database, copy, source, layout, options)
    # Tab-separated files often use no quoting at all, and then a quote is just a character.
    may_be_unquoted = dialect.separator == "\t"
    fault = _try_reading(database, copy, dialect)
    if may_be_unquoted and (fault or _quotes_swallowed_rows(database)):
        unquoted = replace(dialect, quote="")
        if not _try_reading(database, copy, unquoted) and not _mostly_quoted(database):
            dialect, fault = unquoted, None
            notes.append("its quotes do not pair up as quoting, so they were kept as text")
        elif not fault:
            fault = _try_reading(database, copy, dialect)
    if fault:
        raise WarmstartError(_explain(fault, copy, source, dialect))
    columns = {role: fetch_column(database, index, dialect.names[index]) for role, index in taken.items()}
    return Table(source, columns, lambda row: f"line {_line_of(copy, dialect, row, count_blank=False)}", notes)


def _find_columns(
    database: duckdb.DuckDBPyConnection, copy: Path, source: str, layout: Layout, options: TextOptions
) -> tuple[_Dialect, dict[str, int], list[str]]:
    """The header is the line that names the most of the wanted columns; what stands above it is a title."""
    with copy.open(encoding="utf-8") as lines:
        filled = ((number, line) for number, line in enumerate(lines, start=1) if line != "\n")
        head = list(islice(filled, HEADER_WITHIN_LINES if options.header else 1))
    if not head:
        raise WarmstartError(f"{source} is empty. Check the export that made it.")

    # DuckDB does not try spaces. They come last, since a title is full of them.
    separators = [options.separator] if options.separator else [None, " "]
    best, best_merit = _Dialect([], ",", 0), (-1, False)
    for separator, (number, line) in ((separator, line) for separator in separators for line in head):
        if separator == " " and not options.separator and all(best_merit):
            break
        candidate = _split_line(database, copy.with_name("line"), line, separator, number)
        merit = layout.count_found(candidate.names), len(candidate.names) > 1
        if merit > best_merit:
            best, best_merit = candidate, merit
        if merit[0] == len(layout.roles):
            break

    # One --no-header covers all the files, so a file that plainly has a header keeps it.
    numbered = any(role.chosen and role.chosen.isdigit() for role in layout.roles)
    if options.header or (layout.is_header(best.names) and not numbered):
        above = sum(number < best.skip for number, _ in head)
        notes = [f"lines above the header, skipped: {above}"] if above else []
        return best, layout.match(best.names, source, _NO_HEADER_HINT), notes
    names = [str(place + 1) for place in range(len(best.names))]
    return _Dialect(names, best.separator, skip=0), layout.by_position(len(names), source), []


def _split_line(
    database: duckdb.DuckDBPyConnection, scratch: Path, line: str, separator: str | None, number: int
) -> _Dialect:
    """Have DuckDB split one line alone, so that ragged or broken rows below it cannot sway the choice."""
    scratch.write_text(line, encoding="utf-8")
    arguments = """$path, header = false, all_varchar = true, comment = '', quote = '"', escape = '"', skip = 0"""
    try:
        if separator is None:
            separator = database.execute(
                f"SELECT Delimiter FROM sniff_csv({arguments})", {"path": str(scratch)}
            ).fetchall()[0][0]
        values = {"path": str(scratch), "separator": separator}
        cells = database.execute(f"FROM read_csv({arguments}, delim = $separator)", values).fetchall()[0]
    except (duckdb.Error, IndexError):
        return _Dialect([line.strip()[:200]], ",", number)
    return _Dialect([(cell or "").strip() for cell in cells], separator, number)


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


def _quotes_swallowed_rows(database: duckdb.DuckDBPyConnection) -> bool:
    """Two stray quotes on different lines make one valid field of everything between them."""
    query = "SELECT bool_or(contains(COLUMNS(*), chr(10)) AND contains(COLUMNS(*), chr(9))) FROM raw"
    return any(database.sql(query).fetchall()[0])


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
            f"{dialect.separator!r}. Mend or remove the row, and put quotes around a value that holds the separator."
        )
    if "unterminated quote" in fault or "Maximum line size" in fault:
        return f'{where}: a quoted value does not end where it should. Close it, and write a quote inside it as "".'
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
