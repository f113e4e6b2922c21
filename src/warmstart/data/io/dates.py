"""Reading a table's cells as times. DuckDB parses; one spelling of day and month must fit the whole column."""

import re
from dataclasses import replace
from itertools import product

import duckdb
import numpy as np

from warmstart.arrays import Array
from warmstart.data.io.table import Table, connect
from warmstart.data.io.values import kept_texts, number_column
from warmstart.data.times import compact_date, from_number
from warmstart.errors import WarmstartError
from warmstart.text import normalised

_NUMBER = re.compile(r"[+-]?(\d+|\d{1,3}([ ,]\d{3})+|\d{1,3}(\.\d{3}){2,})([.,]\d*)?([eE][+-]?\d+)?")
# Since 1970, these are the seconds of 1973 to 2286. Milliseconds of the same years start where the gap ends.
_SECONDS_FROM, _SECONDS_TO, _FINER_FROM = 1e8, 1e10, 1e11
_COMPACT_WIDTHS = 8, 12, 14
_IN_DOUBT = "could have the day or the month first: write it like 2024-01-31"

# A text is cut into its date, clock, half of the day and zone; a weekday before them says nothing more.
_PARTS = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?(.+?)"
    r"(?:(?:T|,? at |,? )(\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?) ?([ap]m)? ?(?:Z|UTC|GMT)?([+-]\d\d(?::?\d\d)?)?)?$"
)
_NAMED_MONTHS = [
    f"{date} {year}" for month, year in product(("%b", "%B"), ("%y", "%Y")) for date in (f"%d {month}", f"{month} %d")
]
# %Y would take 24 for the year 24, so %y comes first.
_READINGS = {
    "day first": ["%d %m %y", "%d %m %Y"],
    "month first": ["%m %d %y", "%m %d %Y"],
    "year first": ["%y %m %d"],
}


def time_column(table: Table, kept: Array, time_format: str | None) -> Array:
    """One number per kept row that orders it in time, NaN where the cell is blank."""
    column, texts = kept_texts(table.columns["time"], kept)
    filled = np.array([*map(bool, texts), False])
    if not filled.any():
        return np.full(np.count_nonzero(kept), np.nan)
    table = replace(table, columns={"time": replace(column, codes=np.where(filled[column.codes], column.codes, -1))})

    if time_format is None and _NUMBER.fullmatch(texts[column.codes[filled[column.codes].argmax()]]):
        return _numbers(table, kept, texts)
    readings = _readings(texts, time_format)
    seconds: Array = np.append(_only_reading(table, readings, filled[:-1], time_format), np.nan)[column.codes[kept]]
    return seconds


def read_each(texts: list[str]) -> list[int | str | None]:
    """Each text alone, in microseconds since 1970. None is for no date, and a reason for one that is in doubt."""
    moments: list[int | str | None] = []
    for readings in zip(*_readings([normalised("NFKC", text) for text in texts], None).values(), strict=True):
        fitting = {round(float(seconds) * 1e6) for seconds in readings if np.isfinite(seconds)}
        moments.append(_IN_DOUBT if len(fitting) > 1 else next(iter(fitting), None))
    return moments


def _readings(texts: list[str], time_format: str | None) -> dict[str, Array]:
    with connect() as database:
        database.execute(
            """CREATE TABLE cells AS SELECT unnest(texts) AS text, generate_subscripts(texts, 1) AS code
            FROM (SELECT string_split($texts, chr(10)) AS texts)""",
            {"texts": "\n".join(texts).encode(errors="replace").decode()},
        )
        return _read_dates(database) if time_format is None else _read_as(database, time_format)


def _numbers(table: Table, kept: Array, texts: list[str]) -> Array:
    column = table.columns["time"]
    if others := [code for code, text in enumerate(texts) if text and not _NUMBER.fullmatch(text)]:
        _refuse(table, others, "is not a number, as the times above it are. Write all times in one way")
    numbers = number_column(table, "time", kept)
    if (endless := np.isinf(numbers)).any():
        _refuse(table, column.codes[kept][endless], "is too large to be a time. Mend the cell, or leave it empty")
    numbers = _in_one_form(numbers)
    coarse, fine = (numbers >= _SECONDS_FROM) & (numbers < _SECONDS_TO), numbers >= _FINER_FROM
    if coarse.any() and fine.any() and not ((numbers >= _SECONDS_TO) & ~fine).any():
        odd = coarse if coarse.sum() < fine.sum() else fine
        _refuse(table, column.codes[kept][odd], "is in another unit than the other times. Write them all in seconds")
    return numbers


def _in_one_form(numbers: Array) -> Array:
    """Numbers of one form are in order as they stand. Compact dates among other forms are put in seconds with them."""
    distinct, codes = np.unique(numbers, return_inverse=True)
    known = distinct[~np.isnan(distinct)]
    digits = np.floor(np.log10(np.abs(known).clip(1))) + 1
    # A count may pass through what looks like a date, so a form is a date's only if all its numbers are.
    dated = (all(map(compact_date, known[digits == width])) for width in np.intersect1d(digits, _COMPACT_WIDTHS))
    if digits.min() == digits.max() or not any(dated):
        return numbers
    distinct[: len(known)] = np.array([from_number(number) for number in known.tolist()], float) / 1e6
    seconds: Array = distinct[codes]
    return seconds


def _read_dates(database: duckdb.DuckDBPyConnection) -> dict[str, Array]:
    """Each cell in seconds, NaN where it does not fit, under each reading of a date like 01/02/03."""
    database.execute(
        r"""CREATE TABLE parts AS SELECT code, cut.date AS date,
            CASE WHEN cut.clock = '' THEN 0 ELSE epoch(try_cast(replace(cut.clock, ',', '.') AS TIME)) END AS clock,
            CASE WHEN cut.half = '' THEN clock WHEN clock < 13 * 3600
                THEN clock % (12 * 3600) + if(lower(cut.half) = 'pm', 12 * 3600, 0) END
            - if(cut.zone = '', 0, date_part('timezone', try_cast('00:00:00' || cut.zone AS TIMETZ))) AS seconds
        FROM (SELECT code, regexp_extract(text, $parts, ['date', 'clock', 'half', 'zone']) AS cut FROM cells)""",
        {"parts": _PARTS},
    )
    query = r"""WITH words AS (
            SELECT date, regexp_replace(regexp_replace(regexp_replace(date, '(\d)(st|nd|rd|th)\b', '\1'),
                '(?i)\bsept\b', 'Sep'), '[-/., ]+', ' ', 'g').trim() AS words FROM (SELECT DISTINCT date FROM parts)
        ), days AS (
            SELECT date, epoch(CASE
                WHEN regexp_full_match(words, '\d{4} .*') THEN try_strptime(words, ['%Y %m %d', '%Y %b %d', '%Y %B %d'])
                WHEN regexp_full_match(words, '\d{8}') THEN try_strptime(words, '%Y%m%d')
                WHEN NOT regexp_full_match(words, '.* (\d\d|\d{4})') THEN NULL
                WHEN regexp_matches(words, '[A-Za-z]') THEN try_strptime(words, $named)
                -- Nobody who writes a date with dots puts the month first.
                WHEN contains(date, '.') THEN try_strptime(words, $dotted)
                ELSE try_strptime(words, $formats) END) AS day
            FROM words
        )
        SELECT coalesce(day + seconds, 'NaN') AS seconds FROM parts LEFT JOIN days USING (date) ORDER BY code"""
    fixed = {"named": _NAMED_MONTHS, "dotted": _READINGS["day first"]}
    return {name: _fetch(database, query, fixed | {"formats": formats}) for name, formats in _READINGS.items()}


def _read_as(database: duckdb.DuckDBPyConnection, time_format: str) -> dict[str, Array]:
    query = "SELECT coalesce(epoch(try_strptime(text, $format)), 'NaN') AS seconds FROM cells ORDER BY code"
    try:
        return {time_format: _fetch(database, query, {"format": time_format})}
    except duckdb.Error:
        raise WarmstartError(f"{time_format!r} is not a time format. Give one like '%d/%m/%Y %H:%M'.") from None


def _fetch(database: duckdb.DuckDBPyConnection, query: str, parameters: object) -> Array:
    return np.asarray(database.execute(query, parameters).fetchnumpy()["seconds"], np.float64)


def _only_reading(table: Table, readings: dict[str, Array], filled: Array, time_format: str | None) -> Array:
    remedy = "Write dates like 2024-01-31, or give their form with --time-format (`time_format=` in Python)"
    misfits = {name: filled & ~np.isfinite(seconds) for name, seconds in readings.items()}
    fitting = [name for name, misfit in misfits.items() if not misfit.any()]
    if not fitting:
        if (unreadable := np.all(list(misfits.values()), axis=0)).any():
            reason = (
                f"does not fit {time_format!r}. Mend the cell or the format"
                if time_format
                else f"is not a date. {remedy}"
            )
            _refuse(table, np.flatnonzero(unreadable), reason)
        fewest = min(misfits, key=lambda name: misfits[name].sum())
        _refuse(table, np.flatnonzero(misfits[fewest]), f"does not have the {fewest}, as other rows do. {remedy}")
    first, *others = fitting
    for other in others:
        if (differs := filled & (readings[first] != readings[other])).any():
            _refuse(table, np.flatnonzero(differs), f"could have the {first} or the {other}. {remedy}, like %d/%m/%Y")
    return readings[first]


def _refuse(table: Table, codes: Array | list[int], reason: str) -> None:
    table.refuse(table.columns["time"], dict.fromkeys(map(int, codes), reason))
