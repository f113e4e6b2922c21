"""The one rule by which a time is read, in files, in events and in `--until`. `dates.py` has its spelt-out forms."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from numbers import Real

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EARLIEST, _LATEST = (
    (moment.replace(tzinfo=UTC) - _EPOCH) // timedelta(microseconds=1) for moment in (datetime.min, datetime.max)
)
# Each unit's numbers end in the year 5138, where those of the next are in 1973.
_UNITS = ((1e11, 1e6), (1e14, 1e3), (1e17, 1), (1e20, 1e-3))
_COMPACT = re.compile(r"((?:19|2\d)\d\d)(\d\d)(\d\d)(?:(\d\d)(\d\d)(\d\d)?)?")
_PLAIN_NUMBER = re.compile(r"[+-]?\d{1,20}(\.\d*)?([eE][+-]?\d{1,2})?")
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d([.,]\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?)?")
_LONGEST = 100
NOT_A_TIME = "is not a time: give seconds since 1970, or an ISO 8601 time such as 2025-03-01T12:00:00Z"


def compact_date(number: float) -> datetime | None:
    """The date that a number such as 20240501 or 20240501093000 spells, if it spells one."""
    if not (parts := _COMPACT.fullmatch(f"{number:.17g}")):
        return None
    try:
        return datetime(*(int(part) for part in parts.groups() if part))  # type: ignore[arg-type]
    except ValueError:
        return None


def from_number(number: float) -> int | None:
    """Microseconds since 1970, from a compact date or from a count since 1970 whose size gives its unit."""
    if (moment := compact_date(number)) is not None:
        return _from_datetime(moment)
    if 19_000_000 <= number < 30_000_000:
        # It is far likelier a date that does not exist than a second of 1970.
        return None
    return next((round(number * factor) for end, factor in _UNITS if abs(number) < end), None)


def read_times(values: Sequence[object]) -> list[int | str]:
    """Each value in microseconds since 1970, or else why it is not a time. One without a zone is in UTC."""
    moments = [_read_plain(value) for value in values]
    if spelt := list({moment for moment in moments if isinstance(moment, str)}):
        # Imported here so that the usual forms do not pay for DuckDB.
        from warmstart.data.io.dates import read_each

        found = dict(zip(spelt, read_each(spelt), strict=True))
        moments = [found[moment] if isinstance(moment, str) else moment for moment in moments]
    return [
        NOT_A_TIME if moment is None or (isinstance(moment, int) and not _EARLIEST <= moment <= _LATEST) else moment
        for moment in moments
    ]


def _read_plain(value: object) -> int | str | None:
    """Text comes back where it may be a spelt-out date."""
    try:
        if isinstance(value, date):
            return _from_datetime(
                value if isinstance(value, datetime) else datetime(value.year, value.month, value.day)
            )
        if isinstance(value, Real | Decimal) and not isinstance(value, bool):
            return from_number(float(value))
        if not isinstance(value, str) or len(value) > _LONGEST:
            return None
        if _PLAIN_NUMBER.fullmatch(text := " ".join(value.split())):
            return from_number(float(text))
        return _from_datetime(datetime.fromisoformat(text)) if _ISO.fullmatch(text) else text
    except (ValueError, OverflowError, TypeError):
        return None


def _from_datetime(moment: datetime) -> int:
    return int((moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1))
