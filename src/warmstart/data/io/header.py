"""Finding the header of a text file: the line that names the most of the wanted columns."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb

from warmstart.data.io.columns import Layout

HEADER_WITHIN_LINES = 30
# An ID may start with one of these marks, but not with one and a space.
_COMMENT = re.compile(r"(#+|%+|//|--)(\s|$)|%%|##")
_ARGUMENTS = """$path, header = false, all_varchar = true, comment = '', quote = '"', escape = '"', skip = 0"""


@dataclass(frozen=True)
class Header:
    names: list[str]
    separator: str
    line: int
    titles: int = 0
    """How many lines with text stand above it."""


def find_header(
    database: duckdb.DuckDBPyConnection, copy: Path, layout: Layout, separator: str | None, titled: bool
) -> Header | None:
    """Comments above it are passed over, but for the last, which may be the header. An empty file has none."""
    comments, head = list[tuple[int, str]](), list[tuple[int, str]]()
    with copy.open(encoding="utf-8") as lines:
        for number, line in ((number, line) for number, line in enumerate(lines, start=1) if line != "\n"):
            if not head and (mark := _COMMENT.match(line)):
                comments.append((number, line[mark.end() if mark[1] else 0 :].strip("#% \n")))
            elif len(head) < HEADER_WITHIN_LINES:
                head.append((number, line))
            else:
                break
    if not head:
        return None
    header = _best_line(database, copy, head, layout, separator, titled)
    if comments and not layout.is_header(header.names):
        (number, text), first = comments[-1], _best_line(database, copy, head, layout, separator, False)
        for names in (text.split(first.separator), text.split(), text.split(",")):
            if len(names) == len(first.names) and layout.is_header(names := [name.strip() for name in names]):
                return Header(names, first.separator, number, len(comments) - 1)
    return replace(header, titles=header.titles + len(comments))


def _best_line(
    database: duckdb.DuckDBPyConnection,
    copy: Path,
    head: list[tuple[int, str]],
    layout: Layout,
    separator: str | None,
    titled: bool,
) -> Header:
    """Unless the file may be `titled`, only its first line is considered."""
    sample = copy.with_name("sample")
    places = range(len(head) if titled else 1)

    def merit(header: Header) -> tuple[int, bool]:
        return layout.count_found(header.names), len(header.names) > 1

    def readings(separator: str | None) -> Iterator[Header]:
        for place in places:
            # With the rows below it, then alone, because ragged or broken rows would hide the header.
            for lines in (head[place:], head[place : place + 1]):
                sample.write_text("".join(line for _, line in lines), encoding="utf-8")
                number, line = lines[0]
                split = _first_row(database, sample, separator)
                yield Header(*(split or ([line.strip()[:200]], ",")), number, titles=place)

    def best_of(separator: str | None) -> Header:
        seen = []
        for header in readings(separator):
            seen.append(header)
            if merit(header)[0] == len(layout.roles):
                break
        return max(seen, key=merit)

    best = best_of(separator)
    # DuckDB does not try spaces. They come last, since a title is full of them.
    return best if separator or all(merit(best)) else max(best, best_of(" "), key=merit)


def _first_row(
    database: duckdb.DuckDBPyConnection, sample: Path, separator: str | None
) -> tuple[list[str], str] | None:
    path = {"path": str(sample)}
    try:
        found = separator or database.execute(f"SELECT Delimiter FROM sniff_csv({_ARGUMENTS})", path).fetchall()[0][0]
        query = f"FROM read_csv({_ARGUMENTS}, delim = $separator)"
        cells = database.execute(query, path | {"separator": found}).fetchall()[0]
    except (duckdb.Error, IndexError):
        return None
    return [(cell or "").strip() for cell in cells], found
