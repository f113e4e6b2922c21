"""The attribute values that are numbers, dates or coordinates."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from warmstart.arrays import Array
from warmstart.data.attributes import is_prose, name_and_value
from warmstart.data.times import read_times

EARTH_RADIUS_KM = 6371.0
Point = tuple[float, float, float]
"""A place on the unit sphere, where no meridian is a border."""

_CURRENCY = r"(?:[$€£¥₹]|r\$|usd|eur|gbp)?"
_AMOUNT = re.compile(
    rf"{_CURRENCY} ?([-+]?(?:\d{{1,3}}(?: \d{{3}})+)?[\d.,]*(?<=\d)(?:e[-+]?\d{{1,3}})?) ?{_CURRENCY}", re.ASCII
)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_DECIMAL_COMMA = re.compile(r"[-+]?(\d+|\d{1,3}(\.\d{3})+),\d+")
_GROUPED_BY_DOTS = re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+")
_SMALLEST_TIME = 1e7
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
# The digits of these say which, and not how much.
_CODES = re.compile(r"(.*[ _-])?(id|code|zip|zipcode|postcode|sku|isbn|ean|category|type)s?")
_FLAG_OR_LINK = re.compile(r"(true|false|yes|no)$|https?://|/")
_LATITUDE, _LONGITUDE = (re.compile(rf"(.*[ _.-])?({names})") for names in ("lat|latitude", "lon|lng|long|longitude"))
_PAIR_NAMES = re.compile(r"(.*[ _.-])?(coordinates|coords|location|position|geo|lat[ _]?(lon|lng|long))")
_PAIR = re.compile(r"\(?(-?\d+\.\d+) ?, ?(-?\d+\.\d+)\)?")


class Quantity(NamedTuple):
    number: float
    """A date counts in seconds since 1970, and is in UTC unless it names a zone."""
    is_date: bool = False


def quantity_in(value: str, decimal_comma: bool = False) -> Quantity | None:
    """It reads a label's value. `decimal_comma` settles what 1,299 and 1.299 are."""
    with suppress(ValueError, OverflowError):
        if _DATE.match(value):
            moment = datetime.fromisoformat(value.upper())
            return Quantity(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), True)
        if amount := _AMOUNT.fullmatch(value):
            digits = amount[1].replace(" ", "")
            if _GROUPED.fullmatch(digits) and not (decimal_comma and _DECIMAL_COMMA.fullmatch(digits)):
                digits = digits.replace(",", "")
            elif _DECIMAL_COMMA.fullmatch(digits) or (decimal_comma and _GROUPED_BY_DOTS.fullmatch(digits)):
                digits = digits.replace(".", "").replace(",", ".")
            return Quantity(number) if math.isfinite(number := float(digits)) else None
    return None


def number_in(value: str, decimal_comma: bool = False) -> float | None:
    return None if (quantity := quantity_in(value, decimal_comma)) is None else quantity.number


def has_decimal_comma(values: Iterable[str]) -> bool:
    """One value of an attribute that plainly has one settles the others."""
    amounts = (amount[1] for value in values if (amount := _AMOUNT.fullmatch(value)))
    return any(_DECIMAL_COMMA.fullmatch(each) and not _GROUPED.fullmatch(each) for each in amounts)


def numbers_in(values: Sequence[str]) -> Array:
    """Read one attribute's values, with NaN for what is no number."""
    decimal_comma = has_decimal_comma(values)
    found = (quantity_in(value, decimal_comma) for value in values)
    return np.array([np.nan if each is None or each.is_date else each.number for each in found])


def dates_in(values: Sequence[str]) -> Array:
    """Likewise for dates in any form that a time may have. A small number, such as a year, is not one."""
    moments = read_times([value.upper() for value in values])
    is_small = np.abs(numbers_in(values)) < _SMALLEST_TIME
    return np.where(is_small, np.nan, [np.nan if isinstance(each, str) else each / 1e6 for each in moments])


def is_code(name: str) -> bool:
    return bool(_CODES.fullmatch(name))


def split_place(labels: Iterable[str]) -> tuple[Point | None, list[str]]:
    """Return the place that a latitude and a longitude give, and the labels that are neither."""
    degrees: list[float | None] = [None, None]
    rest = []
    for text in labels:
        name, value = name_and_value(text)
        if _PAIR_NAMES.fullmatch(name) and (pair := _PAIR.fullmatch(value)):
            degrees = [float(pair[1]), float(pair[2])]
        elif (_LATITUDE.fullmatch(name) or _LONGITUDE.fullmatch(name)) and number_in(value) is not None:
            degrees[not _LATITUDE.fullmatch(name)] = number_in(value.replace(",", "."))
        else:
            rest.append(text)
    north, east = degrees
    # Databases write 0, 0 for a place that is not known.
    if north is None or east is None or abs(north) > 90 or abs(east) > 360 or north == east == 0:
        return None, rest
    north, east = math.radians(north), math.radians(east)
    return (math.cos(north) * math.cos(east), math.cos(north) * math.sin(east), math.sin(north)), rest


def cell_of(place: Point, kilometres: float) -> str:
    """It names the cube of this width that holds the place."""
    return ",".join(str(math.floor(axis * EARTH_RADIUS_KM / kilometres + 0.5)) for axis in place)


def categories_in(labels: Iterable[str]) -> list[tuple[str, str]]:
    """These names and values say what kind of thing an item is, as no number, place, flag, link or prose does."""
    pairs = (pair for pair in map(name_and_value, split_place(labels)[1]) if not is_prose(pair[1]))
    return [
        (name, value)
        for name, value in pairs
        if (is_code(name) or number_in(value) is None) and not _FLAG_OR_LINK.match(value)
    ]
