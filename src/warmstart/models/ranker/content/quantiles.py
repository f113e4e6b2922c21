"""A number counts by its rank among its attribute's values, so that no unit or outlier matters."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from typing import Self

import numpy as np

from warmstart.arrays import Array
from warmstart.caching import cached_property
from warmstart.data.attributes import Attributes, name_and_value
from warmstart.data.ids import Strings
from warmstart.data.quantities import is_code, number_in
from warmstart.models.ranker.stored import Stored

NUMERIC_SHARE, FEWEST_VALUES = 0.8, 5
"""An attribute is a number if this share of its values are, and they are not just a few codes."""


@dataclass(frozen=True, eq=False)
class Quantiles(Stored):
    names: Strings
    knots: Array
    """Each numeric attribute has a row of evenly spaced quantiles."""

    @classmethod
    def of(cls, attributes: Attributes | None, count: int) -> Self:
        found: dict[str, list[tuple[float, int]]] = {}
        if attributes is not None:
            uses = np.bincount(attributes.matrix.indices, minlength=len(attributes.labels)).tolist()
            for (name, value), times in zip(map(name_and_value, attributes.labels), uses, strict=True):
                number = None if is_code(name) else number_in(value)
                found.setdefault(name, []).append((np.nan if number is None else number, times))
        knots = {}
        for name, pairs in found.items():
            numbers, weights = np.array(pairs).T
            is_known = ~np.isnan(numbers)
            if is_known.sum() >= FEWEST_VALUES and weights[is_known].sum() >= NUMERIC_SHARE * weights.sum():
                shares = (np.arange(count) + 0.5) / count
                knots[name] = np.quantile(numbers[is_known], shares, weights=weights[is_known], method="inverted_cdf")
        return cls(Strings.of(knots), np.array([*knots.values()], np.float64).reshape(len(knots), count))

    def rank(self, name: str, value: str) -> float | None:
        """It runs from 0 to 1, and is None unless both the attribute and this value are numbers."""
        if (knots := self._knots.get(name)) is None or (number := number_in(value)) is None:
            return None
        return (bisect_left(knots, number) + bisect_right(knots, number)) / (2 * len(knots))

    @cached_property
    def _knots(self) -> dict[str, list[float]]:
        return dict(zip(self.names, self.knots.tolist(), strict=True))
