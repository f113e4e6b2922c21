"""Reading spelt-out dates, which DuckDB parses from lists of formats."""

from itertools import product

import duckdb
import numpy as np

from warmstart.arrays import Array
from warmstart.compute.duck import connect
from warmstart.errors import WarmstartError
from warmstart.text import normalised

_IN_DOUBT = "could have the day or the month first: write it like 2024-01-31"

# A text is cut into its date, clock, half of the day and zone; a weekday before them says nothing more.
_PARTS = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?(.+?)"
    r"(?:(?:T|:|,? at |,? )(\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?) ?([ap]m)? ?(?:Z|UTC|GMT)?([+-]\d\d(?::?\d\d)?)?)?$"
)
# Go, JavaScript and Java name the zone after its offset, and C writes the year last.
_ZONE_NAME = r"(\d ?(?:GMT)?[+-]\d\d:?\d\d)(?: [A-Z]+| [+-]\d+| ?[(\[].*)(?: m=.*)?$"
_YEAR_LAST = r"^(.* \d\d?) (\d\d:\d\d:\d\d.*) (\d{4})$"
_NAMED_MONTHS = [
    f"{date} {year}" for month, year in product(("%b", "%B"), ("%y", "%Y")) for date in (f"%d {month}", f"{month} %d")
]
# %Y would take 24 for the year 24, so %y comes first.
_READINGS = {
    "day first": ["%d %m %y", "%d %m %Y"],
    "month first": ["%m %d %y", "%m %d %Y"],
    "year first": ["%y %m %d"],
}


def read_each(texts: list[str]) -> list[int | str | None]:
    """Each text alone, in microseconds since 1970. None is for no date, and a reason for one that is in doubt."""
    moments: list[int | str | None] = []
    for readings in zip(*readings_of([normalised("NFKC", text) for text in texts], None).values(), strict=True):
        fitting = {round(float(seconds) * 1e6) for seconds in readings if np.isfinite(seconds)}
        moments.append(_IN_DOUBT if len(fitting) > 1 else next(iter(fitting), None))
    return moments


def readings_of(texts: list[str], time_format: str | None) -> dict[str, Array]:
    """Each text in seconds since 1970, or NaN, under each order of day, month and year."""
    with connect() as database:
        database.execute(
            """CREATE TABLE cells AS SELECT unnest(texts) AS text, generate_subscripts(texts, 1) AS code
            FROM (SELECT string_split($texts, chr(10)) AS texts)""",
            {"texts": "\n".join(texts).encode(errors="replace").decode()},
        )
        return _read_dates(database) if time_format is None else _read_as(database, time_format)


def _read_dates(database: duckdb.DuckDBPyConnection) -> dict[str, Array]:
    """Each cell in seconds, NaN where it does not fit, under each reading of a date like 01/02/03."""
    database.execute(
        r"""CREATE TABLE parts AS SELECT code, cut.date AS date,
            CASE WHEN cut.clock = '' THEN 0 ELSE epoch(try_cast(replace(cut.clock, ',', '.') AS TIME)) END AS clock,
            CASE WHEN cut.half = '' THEN clock WHEN clock < 13 * 3600
                THEN clock % (12 * 3600) + if(lower(cut.half) = 'pm', 12 * 3600, 0) END
            - if(cut.zone = '', 0, date_part('timezone', try_cast('00:00:00' || cut.zone AS TIMETZ))) AS seconds
        FROM (SELECT code, regexp_extract(
            text.regexp_replace($zone_name, '\1').regexp_replace($year_last, '\1 \3 \2'),
            $parts, ['date', 'clock', 'half', 'zone']
        ) AS cut FROM cells)""",
        {"parts": _PARTS, "zone_name": _ZONE_NAME, "year_last": _YEAR_LAST},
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
