"""The one rule by which a time is read, in files, in events and in `--until`. `dates.py` has its spelt-out forms."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from numbers import Real

import numpy as np

from warmstart.arrays import Array

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EARLIEST, _LATEST = (
    (moment.replace(tzinfo=UTC) - _EPOCH) // timedelta(microseconds=1) for moment in (datetime.min, datetime.max)
)
LARGEST_NUMBER = 1e20
# Each unit's numbers end in the year 5138, where those of the next are in 1973.
_UNITS = ((1e11, 1e6), (1e14, 1e3), (1e17, 1), (LARGEST_NUMBER, 1e-3))
FIRST_MOMENT, _LAST_MOMENT = 10**14, 10**16
"""These are in 1973 and 2286. A smaller number is a duration, a step or a spreadsheet's serial number."""
_COMPACT_WIDTHS, _COMPACT_SHARE = (8, 12, 14), 0.6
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


def from_numbers(numbers: Array) -> Array:
    """A column of numbers in microseconds since 1970.

    Counts may pass through what looks like a date, so the numbers of one width are dates only if most of them are.
    Each count has its own unit where that puts most of them between 1973 and 2286, and otherwise that of the largest.
    """
    widths = np.floor(np.log10(np.nan_to_num(np.abs(numbers)).clip(1))) + 1
    moments, is_count = np.full(len(numbers), np.nan), ~np.isnan(numbers)
    for width in np.intersect1d(widths, _COMPACT_WIDTHS):
        distinct, codes = np.unique(numbers[is_of_width := widths == width], return_inverse=True)
        sample = distinct[:: len(distinct) // 100 + 1]
        if sum(compact_date(number) is not None for number in sample) > _COMPACT_SHARE * len(sample):
            dates = map(compact_date, distinct)
            moments[is_of_width] = np.array([_from_datetime(date) if date else np.nan for date in dates])[codes]
            is_count[is_of_width] = False
    counts, (ends, factors) = numbers[is_count], np.array(_UNITS).T
    own = counts * factors[np.searchsorted(ends, np.abs(counts), side="right")]
    are_moments = (own[own >= FIRST_MOMENT] < _LAST_MOMENT).mean() > 0.5 if (own >= FIRST_MOMENT).any() else False
    moments[is_count] = own if are_moments else counts * _microseconds_per_unit(np.abs(counts).max(initial=0))
    return moments


def _from_number(number: float) -> int | None:
    """The same rule as `from_numbers`, for a number that has no column to settle what it is."""
    if (moment := compact_date(number)) is not None:
        return _from_datetime(moment)
    # Between these bounds it is far likelier a date that does not exist than a second of 1970.
    if 19_000_000 <= number < 30_000_000 or not abs(number) < LARGEST_NUMBER:
        return None
    return round(number * _microseconds_per_unit(abs(number)))


def _microseconds_per_unit(largest: float) -> float:
    return next(factor for end, factor in _UNITS if largest < end)


def read_times(values: Sequence[object]) -> list[int | str]:
    """Each value in microseconds since 1970, or else why it is not a time. One without a zone is in UTC."""
    moments = [_read_plain(value) for value in values]
    if spelt := list({moment for moment in moments if isinstance(moment, str)}):
        # Imported here so that the usual forms do not pay for DuckDB.
        from warmstart.data.dates import read_each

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
            return _from_number(float(value))
        if not isinstance(value, str) or len(value) > _LONGEST:
            return None
        if _PLAIN_NUMBER.fullmatch(text := " ".join(value.split())):
            return _from_number(float(text))
        return _from_datetime(datetime.fromisoformat(text)) if _ISO.fullmatch(text) else text
    except (ValueError, OverflowError, TypeError):
        return None


def _from_datetime(moment: datetime) -> int:
    return int((moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1))
