"""Reading a table's cells as times. One spelling of day and month must fit the whole column."""

import re
from dataclasses import replace

import numpy as np

from warmstart.arrays import Array
from warmstart.data.dates import readings_of
from warmstart.data.io.table import Table
from warmstart.data.io.values import kept_texts, number_column
from warmstart.data.times import LARGEST_NUMBER, from_numbers
from warmstart.events import UNTIMED

_NUMBER = re.compile(r"[+-]?(\d+|\d{1,3}([ ,]\d{3})+|\d{1,3}(\.\d{3}){2,})([.,]\d*)?([eE][+-]?\d+)?")
# Since 1970, these are the seconds of 1973 to 2286. Milliseconds of the same years start where the gap ends.
_SECONDS_FROM, _SECONDS_TO, _FINER_FROM = 1e8, 1e10, 1e11


def time_column(table: Table, kept: Array, time_format: str | None) -> Array:
    """Each kept row's time in microseconds since 1970, and `UNTIMED` where the cell is blank."""
    column, texts = kept_texts(table.columns["time"], kept)
    filled = np.array([*map(bool, texts), False])
    if not filled.any():
        return np.full(np.count_nonzero(kept), UNTIMED)
    table = replace(table, columns={"time": replace(column, codes=np.where(filled[column.codes], column.codes, -1))})

    if time_format is None and _NUMBER.fullmatch(texts[column.codes[filled[column.codes].argmax()]]):
        moments = _numbers(table, kept, texts)
    else:
        seconds = _only_reading(table, readings_of(texts, time_format), filled[:-1], time_format)
        moments = np.append(seconds * 1e6, np.nan)[column.codes[kept]]
    return np.where(np.isnan(moments), UNTIMED, moments.round()).astype(np.int64)


def _numbers(table: Table, kept: Array, texts: list[str]) -> Array:
    column = table.columns["time"]
    if others := [code for code, text in enumerate(texts) if text and not _NUMBER.fullmatch(text)]:
        _refuse(table, others, "is not a number, as the times above it are. Write all times in one way")
    numbers = number_column(table, "time", kept)
    if (endless := np.abs(numbers) >= LARGEST_NUMBER).any():
        _refuse(table, column.codes[kept][endless], "is too large to be a time. Mend the cell, or leave it empty")
    moments, is_count = from_numbers(numbers)
    coarse, fine = is_count & (numbers >= _SECONDS_FROM) & (numbers < _SECONDS_TO), is_count & (numbers >= _FINER_FROM)
    if coarse.any() and fine.any() and not (is_count & (numbers >= _SECONDS_TO) & ~fine).any():
        odd = coarse if coarse.sum() < fine.sum() else fine
        _refuse(table, column.codes[kept][odd], "is in another unit than the other times. Write them all in seconds")
    return moments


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
