"""A number counts by its rank among its attribute's values, so that no unit or outlier matters."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection
from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np

from warmstart.arrays import Array
from warmstart.caching import cached_property
from warmstart.data.attributes import Attributes, name_and_value
from warmstart.data.ids import Strings
from warmstart.data.quantities import has_decimal_comma, is_code, number_in
from warmstart.models.ranker.stored import Stored

NUMERIC_SHARE, FEWEST_VALUES = 0.8, 5
"""An attribute is a number if this share of its values are, and they are not just a few codes."""


@dataclass(frozen=True, eq=False)
class Quantiles(Stored):
    names: Strings
    knots: Array
    """Each numeric attribute has a row of evenly spaced quantiles."""
    decimal_commas: Array

    @classmethod
    def of(cls, attributes: Attributes | None, count: int, is_personal: bool = False) -> Self:
        """A personal attribute's knots lie between its values, so that they hold none of them."""
        knots, commas = {}, []
        for name in sorted(attributes.names if attributes else ()):
            assert attributes is not None
            span = attributes.span(name)
            values = [name_and_value(attributes.labels[place])[1] for place in span]
            weights, has_comma = (
                np.diff(attributes.by_label.indptr[span.start : span.stop + 1]),
                has_decimal_comma(values),
            )
            numbers = np.array([number_in(value, has_comma) for value in values], np.float64)
            is_known = ~np.isnan(numbers) & (not is_code(name))
            distinct = np.unique(numbers[is_known])
            if len(distinct) >= FEWEST_VALUES and weights[is_known].sum() >= NUMERIC_SHARE * weights.sum():
                shares = (np.arange(count) + 0.5) / count
                found = np.quantile(numbers[is_known], shares, weights=weights[is_known], method="inverted_cdf")
                middles = (distinct[1:] + distinct[:-1]) / 2
                knots[name] = middles.take(distinct.searchsorted(found), mode="clip") if is_personal else found
                commas.append(has_comma)
        rows = np.array([*knots.values()], np.float64).reshape(len(knots), count)
        return cls(Strings.of(knots), rows, np.array(commas, bool))

    def only(self, names: Collection[str]) -> Self:
        is_kept = np.array([name in names for name in self.names], bool)
        return type(self)(Strings.of(compress(self.names, is_kept)), self.knots[is_kept], self.decimal_commas[is_kept])

    def read(self, name: str, value: str) -> tuple[float, float] | None:
        """Return the number and its rank from 0 to 1, unless the attribute or this value is no number."""
        knots, has_comma = self._by_name.get(name, (None, False))
        if knots is None or (number := number_in(value, has_comma)) is None:
            return None
        return number, (bisect_left(knots, number) + bisect_right(knots, number)) / (2 * len(knots))

    @cached_property
    def _by_name(self) -> dict[str, tuple[list[float], bool]]:
        return dict(zip(self.names, zip(self.knots.tolist(), self.decimal_commas.tolist(), strict=True), strict=True))
