"""Spreadsheets and databases, whose sheets, tables and queries are copied to CSV and read as that."""

import csv
import re
import sqlite3
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Protocol

from warmstart.errors import WarmstartError
from warmstart.persistence.location import Location

POSTGRES_URL = re.compile(r"(postgres(?:ql)?(?:\+\w+)?://(?:[^@\s]*@)?[^#]*)#?(.*)", re.DOTALL | re.IGNORECASE)
_QUERY = re.compile(r"\s*\(?\s*(select|with|from|table|values)\s", re.IGNORECASE)
# A spreadsheet keeps only so many digits of a number.
_EXACT_BELOW = 1e15


class Container(Protocol):
    def parts(self) -> list[str]: ...

    def columns(self, part: str) -> Iterator[Sequence[str]]:
        """Yield each row that could be the part's header."""

    def copy(self, part: str, target: Path) -> None: ...


def _write_rows(rows: Iterable[Iterable[Any]], target: Path) -> None:
    with target.open("w", newline="", encoding="utf-8", errors="replace") as file:
        csv.writer(file).writerows(rows)


class _Workbook:
    def __init__(self, book: Any) -> None:
        self._sheets = {sheet.title: sheet for sheet in book.worksheets}

    def parts(self) -> list[str]:
        return list(self._sheets)

    def columns(self, part: str) -> Iterator[Sequence[str]]:
        return self._rows(part)

    def copy(self, part: str, target: Path) -> None:
        if part not in self._sheets:
            raise WarmstartError(f"there is no sheet {part!r}. Name one of these after a #: {', '.join(self._sheets)}.")
        rows = [row for row in self._rows(part) if row]
        width = max(map(len, rows), default=0)
        _write_rows(([*row, *[""] * (width - len(row))] for row in rows), target)

    def _rows(self, part: str) -> Iterator[Sequence[str]]:
        # Some programs store a wrong size for the sheet.
        self._sheets[part].reset_dimensions()
        for row in self._sheets[part].iter_rows(values_only=True):
            cells = [*map(_cell_text, row)]
            while cells and not cells[-1]:
                cells.pop()
            yield cells


def _cell_text(cell: object) -> str:
    if isinstance(cell, int | float) and not isinstance(cell, bool) and abs(cell) >= _EXACT_BELOW:
        return f"{cell:.14E}"
    return "" if cell is None else str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


@contextmanager
def open_workbook(path: Path) -> Iterator[Container]:
    import openpyxl

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")
        try:
            with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
                yield _Workbook(book)
        except (zipfile.BadZipFile, KeyError, SyntaxError, AttributeError):
            raise WarmstartError(f"{path} is not a whole .xlsx file, or has a password. Save it again.") from None


class _Database:
    def __init__(self, connection: Any, listing: str, has_schemas: bool) -> None:
        self._connection, self._listing, self._has_schemas = connection, listing, has_schemas

    def parts(self) -> list[str]:
        return [name for (name,) in self._connection.execute(self._listing)]

    def columns(self, part: str) -> Iterator[Sequence[str]]:
        yield [column[0] for column in self._connection.execute(f"{self._query(part)} LIMIT 0").description]

    def copy(self, part: str, target: Path) -> None:
        cursor = self._connection.execute(self._query(part))
        rows = ([cell.hex() if isinstance(cell, bytes) else cell for cell in row] for row in cursor)
        _write_rows(
            (each for group in ([[column[0] for column in cursor.description]], rows) for each in group), target
        )

    def _query(self, part: str) -> str:
        if _QUERY.match(part):
            return part.strip().rstrip(";")
        names = part.split(".", 1) if self._has_schemas and part not in self.parts() else [part]
        return "SELECT * FROM " + ".".join('"' + name.replace('"', '""') + '"' for name in names)


class _Postgres(_Database):
    def copy(self, part: str, target: Path) -> None:
        statement = f"COPY ({self._query(part)}\n) TO STDOUT (FORMAT csv, HEADER, ENCODING 'UTF8')"
        with self._connection.cursor().copy(statement) as blocks, target.open("wb") as file:
            file.writelines(blocks)


@contextmanager
def open_sqlite(path: Path) -> Iterator[Container]:
    listing = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite%' ORDER BY 1"
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as connection:
            yield _Database(connection, listing, has_schemas=False)
    except sqlite3.Error as error:
        raise WarmstartError(f"cannot read {path}: {error}. Name a table or a query after a #.") from None


@contextmanager
def open_postgres(url: str) -> Iterator[tuple[Container, str]]:
    """The second value names the server, without its password."""
    location = Location.parse(url)
    import psycopg

    listing = "SELECT table_name FROM information_schema.tables WHERE table_schema = current_schema() ORDER BY 1"
    try:
        connection = psycopg.connect(**{"connect_timeout": "10", **location.parameters}, prepare_threshold=None)  # type: ignore[arg-type]
    except psycopg.Error:
        raise WarmstartError(
            "cannot connect to PostgreSQL. Check the URL's host, database, user and password."
        ) from None
    try:
        with connection:
            connection.read_only = True
            connection.execute("SET LOCAL DateStyle = ISO")
            yield _Postgres(connection, listing, has_schemas=True), location.name
    except psycopg.Error as error:
        cause = error.diag.message_primary or "the connection was lost"
        raise WarmstartError(f"cannot read from {location.name}: {cause}. Name a table or a query after a #.") from None
