"""Which of the catalogue's items meet a query's conditions."""

import re
from collections.abc import Iterable

import numpy as np

from warmstart.arrays import NO_INDICES, Array
from warmstart.data.attributes import attribute_name, label, name_and_value
from warmstart.data.catalogue import Catalogue
from warmstart.data.quantities import Quantity, is_code, quantity_in
from warmstart.errors import WarmstartError, unknown_name
from warmstart.rules import Boost, Condition, Where

# Such digits are a code: 007 is not 7, and a float cannot tell long ones apart.
_DIGIT_CODE = re.compile(r"0\d+|\d{16,}")


def check_attribute(name: str, catalogue: Catalogue) -> None:
    """With no item yet, any rule gives the empty list."""
    if not (known := catalogue.attribute_names) and len(catalogue):
        raise WarmstartError(
            f"cannot filter by {name!r}, since this model's items have no attributes. Fit it with an items file that "
            "has such a column."
        )
    if attribute_name(name) not in known and len(catalogue):
        raise WarmstartError(unknown_name("attribute", name, known))


def matching(where: Where, catalogue: Catalogue, unknown: list[str]) -> Array:
    """Return a mask. `unknown` gets the values that no item has."""
    mask = np.ones(len(catalogue), bool)
    for name, condition in where.items():
        check_attribute(name, catalogue)
        mask &= _meeting(name, condition, catalogue, unknown)
    return mask


def log_boosts(boosts: Iterable[Boost], catalogue: Catalogue, unknown: list[str]) -> Array:
    total = np.zeros(len(catalogue), np.float32)
    for where, by in boosts:
        total[matching(where, catalogue, unknown)] += np.log(by)
    return total


def having_value(name: str, value: str, catalogue: Catalogue) -> Array:
    """A number or a date is the same however it is written."""
    name, _ = name_and_value(spelt := label(name, value))
    key = value_key(spelt)[1]
    equal = catalogue.within(name, key.number, *key) if isinstance(key, Quantity) else NO_INDICES
    return np.append(catalogue.having(spelt), equal)


def value_key(text: str) -> tuple[str, object]:
    """Two labels have one key if `having_value` takes them for the same."""
    name, value = name_and_value(text)
    return name, (None if is_code(name) or _DIGIT_CODE.fullmatch(value) else quantity_in(value)) or value


def _meeting(name: str, condition: Condition, catalogue: Catalogue, unknown: list[str]) -> Array:
    mask = np.full(len(catalogue), condition.values is None and condition.range is None)
    for value in condition.values or ():
        mask[items := having_value(name, value, catalogue)] = True
        if not len(items):
            unknown.append(f"{name}={value}")
    if (bounds := condition.range) is not None:
        if len(catalogue) and not catalogue.has_quantities(attribute_name(name), bounds.is_date):
            kind = "date" if bounds.is_date else "number"
            raise WarmstartError(f"no item has a {kind} as its {name!r}, so it cannot lie in a range of {kind}s.")
        mask[catalogue.within(attribute_name(name), *bounds)] = True
    return mask if condition.unless is None else mask & ~_meeting(name, condition.unless, catalogue, unknown)
