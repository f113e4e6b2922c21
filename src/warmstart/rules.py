"""A query's rules: which items may be listed, which are favoured, and how many may be alike."""

import math
from collections.abc import Iterable, Mapping
from datetime import date
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from warmstart.data.attributes import attribute_name, label, name_and_value
from warmstart.data.quantities import Quantity, quantity_in
from warmstart.errors import WarmstartError, unknown_name, whole_number

MOST_BOOSTS, MOST_CAPS, LARGEST_BOOST = 20, 10, 1e6
_DAY = 86400
_KEYS = "min", "max", "not"
_VALUES = str, Real, Decimal, np.bool_, date
_WHERE_FORM = (
    'where gives each attribute a value or a list of values, such as {"category": ["jazz", "soul"]}, or an object with '
    '"min", "max" or "not"'
)
_BOOST_FORM = 'boost is a list of rules, such as [{"where": {"brand": "own"}, "by": 2}]'
_CAP_FORM = 'at_most gives each attribute a number of items, such as {"artist": 2}'


class Range(NamedTuple):
    """Both ends are included."""

    low: float
    high: float
    is_date: bool


class Condition(NamedTuple):
    """An item must have one of the `values`, and one within the `range`, and must not meet `unless`."""

    values: tuple[str, ...] | None = None
    range: Range | None = None
    unless: "Condition | None" = None


Where: TypeAlias = dict[str, Condition]


class Boost(NamedTuple):
    where: Where
    by: float


def conditions(where: Any, key: str = "where") -> Where:
    if not isinstance(where, Mapping) or not all(isinstance(name, str) for name in where):
        raise WarmstartError(f"{_WHERE_FORM}, not {where!r:.80}.")
    return {name: _condition(given, f"{key}.{name:.40}") for name, given in where.items()}


def boosts(rules: Any) -> tuple[Boost, ...]:
    if not isinstance(rules, list | tuple):
        raise WarmstartError(f"{_BOOST_FORM}, not {rules!r:.80}.")
    if len(rules) > MOST_BOOSTS:
        raise WarmstartError(f"boost has over {MOST_BOOSTS} rules. Send fewer.")
    found = []
    for number, rule in enumerate(rules):
        if not isinstance(rule, Mapping) or set(rule) != {"where", "by"} or not rule["where"]:
            raise WarmstartError(f"{_BOOST_FORM}, and each has a where and a by, unlike {rule!r:.80}.")
        by = rule["by"]
        if isinstance(by, bool) or not isinstance(by, Real) or not 1 / LARGEST_BOOST <= by <= LARGEST_BOOST:  # type: ignore[operator]
            raise WarmstartError(
                f"boost[{number}].by must be a number from {1 / LARGEST_BOOST:f} to {LARGEST_BOOST:,.0f}, not "
                f'{by!r:.40}. One under 1 lowers items, and "not" in where leaves them out.'
            )
        found.append(Boost(conditions(rule["where"], f"boost[{number}].where"), float(by)))
    return tuple(found)


def caps(given: Any) -> dict[str, int]:
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise WarmstartError(f"{_CAP_FORM}, not {given!r:.80}.")
    if len(given) > MOST_CAPS:
        raise WarmstartError(f"at_most has over {MOST_CAPS} attributes. Send fewer.")
    return {attribute_name(name): whole_number(count, f"at_most.{name:.40}") for name, count in given.items()}


def filters(assignments: Iterable[str] | None, flag: str = "--where") -> dict[str, Any] | None:
    """Make a `where` from texts such as NAME=VALUE, NAME!=VALUE, NAME>=VALUE and NAME<=VALUE."""
    wanted: dict[str, Any] = {}
    for text in assignments or ():
        name, sign, value = text.partition("=")
        key = {"!": "not", ">": "min", "<": "max"}.get(name[-1:])
        if not sign or not (name := name[: -1 if key else None].strip()):
            raise WarmstartError(f"{flag} takes NAME=VALUE, NAME!=VALUE, NAME>=VALUE or NAME<=VALUE, not {text!r:.80}.")
        own = wanted.setdefault(name, {} if key else [])
        if isinstance(own, list) == bool(key) or key in set(own) - {"not"}:
            raise WarmstartError(f"{flag} says too much of {name!r}. Give either its values, or one range and !=.")
        if key in ("min", "max"):
            own[key] = value
        else:
            (own.setdefault("not", []) if key else own).append(value)
    return wanted or None


def _condition(given: Any, place: str) -> Condition:
    if not isinstance(given, Mapping):
        values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        if not all(isinstance(value, _VALUES) for value in values):
            raise WarmstartError(f"{_WHERE_FORM}, not {place.rpartition('.')[2]!r}: {given!r:.80}.")
        return Condition(tuple(map(str, values)))
    for key in given:
        if key not in _KEYS:
            raise WarmstartError(f"{place} has an {unknown_name('key', str(key)[:40], _KEYS)}")
    if not (parts := {key: value for key, value in given.items() if value is not None}):
        raise WarmstartError(f'{place} is empty. Give it "min", "max" or "not", or leave it out.')
    if isinstance(unless := parts.get("not"), Mapping) and "not" in unless:
        raise WarmstartError(f'{place} has a "not" within a "not". Give the values or the range itself.')
    ends = {key: _end(parts[key], f"{place}.{key}", key == "max") for key in ("min", "max") if key in parts}
    return Condition(None, _range(ends, place), None if unless is None else _condition(unless, f"{place}.not"))


def _end(value: Any, place: str, is_upper: bool) -> Quantity:
    text = name_and_value(label("", value))[1] if isinstance(value, _VALUES) else ""
    if (quantity := quantity_in(text)) is None:
        raise WarmstartError(f"{place} must be a number, or a date such as 2025-03-01, not {value!r:.80}.")
    # A day without a time lasts until its end.
    is_day = is_upper and quantity.is_date and len(str(value).strip()) == len("2025-03-01")
    return quantity._replace(number=math.nextafter(quantity.number + _DAY, 0)) if is_day else quantity


def _range(ends: dict[str, Quantity], place: str) -> Range | None:
    if not ends:
        return None
    if len(kinds := {end.is_date for end in ends.values()}) > 1:
        raise WarmstartError(f"{place} has a number at one end and a date at the other. Give two of a kind.")
    low, high = (ends[key].number if key in ends else sign * math.inf for key, sign in (("min", -1), ("max", 1)))
    if low > high:
        raise WarmstartError(f"{place} has a min above its max, which no item can meet. Swap them.")
    return Range(low, high, kinds.pop())
