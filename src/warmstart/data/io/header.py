"""Finding the header of a text file: the line that names the most of the wanted columns."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import duckdb

from warmstart.data.io.columns import Layout
from warmstart.errors import WarmstartError

HEADER_WITHIN_LINES = 30
_ARGUMENTS = """$path, header = false, all_varchar = true, comment = '', quote = '"', escape = '"', skip = 0"""


@dataclass(frozen=True)
class Header:
    names: list[str]
    separator: str
    line: int
    titles: int = 0
    """How many lines with text stand above it."""


def find_header(
    database: duckdb.DuckDBPyConnection, copy: Path, source: str, layout: Layout, separator: str | None, titled: bool
) -> Header:
    """Unless the file may be `titled`, only its first line is considered."""
    with copy.open(encoding="utf-8") as lines:
        head = list(islice(((n, line) for n, line in enumerate(lines, start=1) if line != "\n"), HEADER_WITHIN_LINES))
    if not head:
        raise WarmstartError(f"{source} is empty. Check the export that made it.")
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
