"""Finding the column of times, and reading its cells. One order of day and month must fit the whole column."""

import re

import numpy as np

from warmstart.arrays import Array
from warmstart.data.dates import readings_of
from warmstart.data.io.rows import KeptRows
from warmstart.data.io.table import Column, Table
from warmstart.data.io.values import kept_texts, numbers_of, row_counts, skip_bad_cells
from warmstart.data.times import FIRST_MOMENT, LARGEST_NUMBER, from_numbers
from warmstart.errors import WarmstartError
from warmstart.events import UNTIMED, now

_CLOCK = re.compile(r"\d\d?:\d\d(:[\d.,]+)?( ?[ap]m)?", re.IGNORECASE)
_DAY = 86400 * 10**6
# Programs write the first or the last day that they can hold for no time at all.
_PLACEHOLDERS_UNTIL, _PLACEHOLDERS_FROM = 2 * _DAY, 7000 * 365 * _DAY
# A larger share of dates with the day and the month the other way round is no slip.
_STRAY_SHARE = 0.01
_REMEDY = "Write dates like 2024-01-31, or give their form with --time-format (`time_format=` in Python)"


def read_time(rows: KeptRows, role: str, time_format: str | None) -> tuple[Array | None, str | None]:
    """Each kept row's time, or why there are none. A fit needs no times, so the caller decides what a fault costs."""
    table, candidates = rows.table, rows.table.candidates(role)
    clocks = [column for _, column in candidates if len(candidates) > 1 and _holds_clocks(column, rows.kept)]
    found: list[tuple[int, Column, Array | str, list[str]]] = []
    for tier, column in (each for each in candidates if not any(each[1] is clock for clock in clocks)):
        own = Table(table.source, {}, place=table.place)
        try:
            found.append((tier, column, time_column(own, column, rows.kept, time_format), own.notes))
        except WarmstartError as error:
            found.append((tier, column, str(error), []))
    # Beside dates, small numbers are durations.
    dated = [each for each in found if not isinstance(each[2], str) and each[2].max() >= FIRST_MOMENT]
    rivals = [each for each in dated or found if each[0] == (dated or found)[0][0]]
    if not rivals:
        return None, None
    _, column, moments, notes = max(rivals, key=lambda each: 0 if isinstance(each[2], str) else each[2].max())
    if len(rivals) > 1 and not (dated and all(np.array_equal(each[2] // _DAY, moments // _DAY) for each in rivals)):  # type: ignore[operator]
        moments = table.doubt(role, [each[1] for each in rivals])
    if isinstance(moments, str):
        table.notes.append(f"times are not used ({moments})")
        return None, moments
    rows.used.append((role, column))
    table.notes.extend(notes)
    if len(clocks) == 1 and dated and not (moments[moments != UNTIMED] % _DAY).any():
        rows.used.append((role, clocks[0]))
        moments = np.where(moments == UNTIMED, UNTIMED, moments + _since_midnight(clocks[0], rows.kept))
    rows.counts["rows without a time"] = int((moments == UNTIMED).sum())
    return _in_the_past(moments, rows), None


def _holds_clocks(column: Column, kept: Array) -> bool:
    texts = [text for text in kept_texts(column, kept)[1] if text]
    return bool(texts) and 2 * sum(bool(_CLOCK.fullmatch(text)) for text in texts) > len(texts)


def _since_midnight(column: Column, kept: Array) -> Array:
    column, texts = kept_texts(column, kept)
    seconds = next(iter(readings_of([f"1970-01-01 {text}" for text in texts], None).values()))
    moments: Array = (np.nan_to_num(np.append(seconds, 0)) * 1e6).round().astype(np.int64)[column.codes[kept]]
    return moments


def _in_the_past(moments: Array, rows: KeptRows) -> Array:
    """A row that is dated in the future would overrule every event until then, so it follows the latest past row."""
    if (is_future := moments > now()).any():
        rows.counts["rows dated in the future put just after the others"] = int(is_future.sum())
        ranks = np.unique(moments[is_future], return_inverse=True)[1]
        moments[is_future] = moments[~is_future].max(initial=0) + 1 + ranks
    return moments


def time_column(table: Table, column: Column, kept: Array, time_format: str | None) -> Array:
    """Each kept row's time in microseconds since 1970, and `UNTIMED` where the cell is blank, bad or a placeholder."""
    if column.moments is not None:
        return np.asarray(column.moments[kept])
    column, texts = kept_texts(column, kept)
    texts = ["" if re.match(r"0000-00-00|0?0[/.]0?0[/.]0000", text) else text for text in texts]
    is_filled, moments = np.array([*map(bool, texts)], bool), np.full(len(texts), np.nan)
    if time_format is None:
        numbers = numbers_of(table, column, ["" if text.isalpha() else text for text in texts])
        moments = from_numbers(np.where(np.abs(numbers) < LARGEST_NUMBER, numbers, np.nan))
    if (is_spelt := is_filled & np.isnan(moments)).any():
        readings = readings_of(
            [text if spelt else "" for text, spelt in zip(texts, is_spelt, strict=True)], time_format
        )
        moments[is_spelt] = _only_reading(table, column, readings)[is_spelt] * 1e6
    reason = (
        f"does not fit {time_format!r}. Mend the cell or the format" if time_format else f"is not a date. {_REMEDY}"
    )
    skip_bad_cells(table, column, texts, np.flatnonzero(is_filled & ~np.isfinite(moments)).tolist(), reason)
    if (is_spelt & np.isfinite(moments)).any() or (moments >= FIRST_MOMENT).any():
        moments[(moments < _PLACEHOLDERS_UNTIL) | (moments >= _PLACEHOLDERS_FROM)] = np.nan
    moments = np.append(moments, np.nan)[column.codes[kept]]
    return np.where(np.isfinite(moments), moments.round(), UNTIMED).astype(np.int64)


def _only_reading(table: Table, column: Column, readings: dict[str, Array]) -> Array:
    def refuse(is_odd: Array, reason: str) -> None:
        table.refuse(column, dict.fromkeys(np.flatnonzero(is_odd).tolist(), reason))

    counts, is_date = row_counts(column), np.isfinite(list(readings.values())).any(axis=0)
    misfits = {name: counts[is_date & ~np.isfinite(seconds)].sum() for name, seconds in readings.items()}
    first, *others = (name for name, count in misfits.items() if count == min(misfits.values()))
    if misfits[first] > _STRAY_SHARE * counts.sum():
        refuse(is_date & ~np.isfinite(readings[first]), f"does not have the {first}, as other rows do. {_REMEDY}")
    for other in others:
        if (differs := np.abs(readings[first] - readings[other]) > 0).any():
            refuse(differs, f"could have the {first} or the {other}. {_REMEDY}, like %d/%m/%Y")
    return readings[first]
