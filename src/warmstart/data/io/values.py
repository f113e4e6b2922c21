"""Reading a table's cells as IDs and as numbers."""

import math
import re
from dataclasses import replace

import numpy as np

from warmstart.arrays import Array
from warmstart.data.ids import id_text
from warmstart.data.io.table import Column, Table
from warmstart.text import normalised

_BLANKS = {"", "nan", "nat", "na", "n/a", "null", "none", "\\n"}


def id_column(table: Table, role: str) -> Column:
    """The column with its values as ID text, and code -1 wherever an ID is missing or blank."""
    column = table.columns[role]
    ids, reasons = [], {}
    for code, value in enumerate(column.values):
        try:
            ids.append(id_text(value))
        except ValueError as error:
            reasons[code] = str(error)
            continue
        if "\n" in ids[-1]:
            reasons[code] = "spans lines, which an ID cannot: look for a stray quote"
    if reasons:
        table.refuse(column, reasons)
    present = np.array([*map(bool, ids), False])
    return replace(column, values=ids, codes=np.where(present[column.codes], column.codes, -1))


def kept_texts(column: Column, kept: Array) -> tuple[Column, list[str]]:
    """The column without the other rows, and each of its values as plain text, empty where it stands for a blank."""
    column = replace(column, codes=np.where(kept, column.codes, -1))
    texts = [""] * len(column.values)
    for code in np.unique(column.codes[column.codes >= 0]).tolist():
        text = " ".join(normalised("NFKC", str(column.values[code])).split())
        texts[code] = "" if text.lower() in _BLANKS else text
    return column, texts


def number_column(table: Table, role: str, kept: Array) -> Array:
    """One number per kept row, NaN where the cell is blank. A whole column uses decimal points or decimal commas."""
    column, texts = kept_texts(table.columns[role], kept)
    points, commas = ([_number(text, decimal, group) for text in texts] for decimal, group in (".,", ",."))

    if unreadable := [code for code in range(len(texts)) if points[code] is None and commas[code] is None]:
        table.refuse(column, dict.fromkeys(unreadable, "is not a number. Mend the cell, or leave it empty"))
    if None in points and None in commas:
        reason = "has a decimal comma, while other rows have a decimal point. Use one of them throughout"
        table.refuse(column, {code: reason for code, number in enumerate(points) if number is None})
    if None not in points and None not in commas:
        reason = "could hold a decimal comma or a thousands comma. Write the column with a decimal point and no commas"
        if unclear := {code: reason for code, text in enumerate(texts) if "," in text}:
            table.refuse(column, unclear)
    numbers: Array = np.array([*(commas if None in points else points), math.nan], np.float64)[column.codes[kept]]
    return numbers


def _number(text: str, decimal: str, group: str) -> float | None:
    if not text:
        return math.nan
    whole = rf"(\d+|[1-9]\d{{0,2}}([{group} ]\d{{3}})+)"
    if not re.fullmatch(rf"[+-]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?", text):
        return None
    return float(text.replace(group, "").replace(" ", "").replace(decimal, "."))
