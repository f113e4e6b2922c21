"""Reading a table's cells as IDs, as numbers and as flags."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from warmstart.arrays import Array
from warmstart.data.ids import id_text
from warmstart.data.io.table import Column, Table
from warmstart.data.vocabulary import STANDING, spelling, tie_state
from warmstart.errors import warn
from warmstart.text import normalised

_NO_IDS = {"\\N", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"}
_BLANK = re.compile(r"|nan|nat|#?n/?a|<na>|null|none|nil|\\n|[-?.\u2013\u2014]+|#[a-z/0]+[!?]|#+", re.IGNORECASE)
# A spreadsheet's error, or a question mark, stands where a value should have been.
_LOST = re.compile(r"\s*[#?]")
_MISSING_IDS = {"null", "none", "nan", "undefined", "n/a", "#n/a", "(null)", "<na>"}
_WHOLE_FLOAT, _ROUNDED = re.compile(r"-?\d+\.0"), re.compile(r"\d([.,]\d+)?[eE]\+\d\d")
TRUE, FALSE = (
    frozenset({"true", "t", "yes", "y", "1", "1.0", "on"}),
    frozenset({"false", "f", "no", "n", "0", "0.0", "off"}),
)


def id_column(table: Table, role: str) -> Column:
    """The column with its values as ID text, and code -1 wherever an ID is missing or blank."""
    column = table.columns[role]
    ids, reasons = [], {}
    for code, value in enumerate(column.values):
        try:
            ids.append("" if (id_ := id_text(value)) in _NO_IDS else id_)
        except ValueError as error:
            reasons[code] = str(error)
            continue
        if "\n" in ids[-1]:
            reasons[code] = "spans lines, which an ID cannot: look for a stray quote"
    if reasons:
        table.refuse(column, reasons)
    ids = whole_floats_as_ids(ids, column.name)
    present = np.array([*map(bool, ids), False])
    column = replace(column, values=ids, codes=np.where(present[column.codes], column.codes, -1))
    _warn_of_odd_ids(table, column)
    return column


def whole_floats_as_ids(values: list[Any], name: str) -> list[Any]:
    """A frame writes whole numbers with `.0` once their column has a blank."""
    if all(isinstance(each, str) and (each in ("", name) or _WHOLE_FLOAT.fullmatch(each)) for each in values):
        return [each.removesuffix(".0") for each in values]
    return values


def _warn_of_odd_ids(table: Table, column: Column) -> None:
    where = f"in column {column.name!r} of {table.source}"
    missing = [code for code, id_ in enumerate(column.values) if len(id_) < 10 and id_.lower() in _MISSING_IDS]
    if missing and (rows := np.count_nonzero(np.isin(column.codes, missing))) > 1:
        warn(
            f"{column.values[missing[0]]!r} is taken for one ID, which {rows:,} rows have {where}. If it stands for "
            "a missing value, export those cells empty."
        )
    if rounded := next((id_ for id_ in column.values if "+" in id_ and _ROUNDED.fullmatch(id_)), None):
        warn(
            f"a spreadsheet seems to have rounded IDs such as {rounded!r} {where}, so that different ones have "
            "become one. Export them again from their source, as text."
        )


def kept_texts(column: Column, kept: Array) -> tuple[Column, list[str]]:
    """The column without the other rows, and each of its values as plain text, empty where it stands for a blank."""
    column = replace(column, codes=np.where(kept, column.codes, -1))
    texts = [""] * len(column.values)
    for code in np.flatnonzero(row_counts(column)).tolist():
        text = " ".join(normalised("NFKC", str(column.values[code])).split())
        texts[code] = "" if _BLANK.fullmatch(text) else text
    return column, texts


def row_counts(column: Column) -> Array:
    """How many rows have each value."""
    return np.bincount(column.codes + 1, minlength=len(column.values) + 1)[1:]


def skip_bad_cells(table: Table, column: Column, texts: Sequence[str], bad: Sequence[int], reason: str) -> None:
    """A bad cell is one unknown value. A column in which most are bad is refused."""
    counts = row_counts(column)
    if 2 * (rows := counts[list(bad)].sum()) > counts[np.array([*map(bool, texts)], bool)].sum():
        table.refuse(column, dict.fromkeys(bad, reason))
    if rows:
        first = int(np.isin(column.codes, bad).argmax())
        example = f"{texts[column.codes[first]]!r:.40} in {table.place(first)}"
        table.notes.append(f"cells of {column.name!r} taken as unknown, such as {example}: {rows:,}")


def flag_column(table: Table, column: Column, kept: Array, strict: bool = False) -> Array:
    """For each kept row, whether the cell says yes. So does a positive number, a time, or the column's own word."""
    column, texts = kept_texts(column, kept)
    flags = [_flag(text, column.name) for text in texts]
    unclear = [code for code, flag in enumerate(flags) if flag is None]
    fault = "says neither yes nor no. Write true or false"
    if strict:
        lost = [code for code in np.flatnonzero(row_counts(column)).tolist() if _LOST.match(str(column.values[code]))]
        if unclear or lost:
            table.refuse(column, dict.fromkeys(unclear + lost, fault))
    skip_bad_cells(table, column, texts, unclear, fault)
    found: Array = np.array([*map(bool, flags), False])[column.codes[kept]]
    return found


def _flag(text: str, name: str) -> bool | None:
    words = set(spelling(text).split())
    if not text or text.lower() in FALSE or "not" in words or text.startswith(("000", "9999-", "1970-01-01")):
        return False
    if text.lower() in TRUE or text.lower() == "x" or words <= set(spelling(name).split()):
        return True
    if not math.isnan(number := _number(text.lstrip("$\u20ac\u00a3"), ".", ",")) or not math.isnan(
        number := _number(text, ",", ".")
    ):
        return number > 0
    if (state := tie_state(text)) is not None and tie_state(name.lower().removeprefix("is")) == STANDING:
        return state == STANDING
    return True if re.search(r"\d.*\d", text) else None


def number_column(table: Table, column: Column, kept: Array) -> Array:
    """One number per kept row, NaN where the cell is blank or bad."""
    column, texts = kept_texts(column, kept)
    numbers = numbers_of(table, column, texts)
    bad = np.flatnonzero(np.isnan(numbers) & np.array([*map(bool, texts)], bool)).tolist()
    skip_bad_cells(table, column, texts, bad, "is not a number. Mend the cells, or leave them empty")
    found: Array = np.append(numbers, math.nan)[column.codes[kept]]
    return found


def numbers_of(table: Table, column: Column, texts: Sequence[str]) -> Array:
    """A text such as 1,234 is read as the column's other numbers are written."""
    points, commas = (np.array([_number(text, decimal, group) for text in texts]) for decimal, group in (".,", ",."))
    has_points, has_commas = (
        np.any(np.isnan(one) & ~np.isnan(other)) for one, other in ((commas, points), (points, commas))
    )
    if has_points == has_commas:
        reason = "could hold a decimal comma or a thousands comma. Write the column with a decimal point and no commas"
        if unclear := [code for code in np.flatnonzero(np.abs(points - commas) > 0).tolist() if "," in texts[code]]:
            table.refuse(column, dict.fromkeys(unclear, reason))
    first, second = (commas, points) if has_commas and not has_points else (points, commas)
    return np.where(np.isnan(first), second, first)


def _number(text: str, decimal: str, group: str) -> float:
    # Accounts write a negative number in brackets, or with its sign last.
    text = re.sub(r"\(([\d.,]+)\)$|([\d.,]+)-$", r"-\1\2", text.replace("\u2212", "-"))
    if text.isalpha() and text.lower() in TRUE | FALSE:
        return float(text.lower() in TRUE)
    whole = rf"(\d+|[1-9]\d{{0,2}}([{group} ']\d{{3}})+)"
    if not re.fullmatch(rf"[+-]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?", text):
        return math.nan
    number = float(re.sub(f"[{group} ']", "", text).replace(decimal, "."))
    return number if math.isfinite(number) else math.nan
