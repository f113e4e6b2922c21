"""Named features become the scaled input matrix of a network."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np

from warmstart.arrays import Array
from warmstart.caching import cached_property
from warmstart.data.ids import Strings
from warmstart.kernels.scoring import squashed
from warmstart.models.ranker.stored import Stored

Features: TypeAlias = dict[str, Array | float]
"""A key is `part.name`, where the option `without` can name the part. A scalar describes the query."""

SAMPLED_ROWS = 50_000
# Inputs far outside what training saw would otherwise give scores without bound.
MAX_INPUT = 6.0


def feature_matrix(features: Features, names: Collection[str], count: int) -> Array:
    """Return the named features as features by rows."""
    matrix = np.empty((len(names), count), np.float32)
    for number, name in enumerate(names):
        matrix[number] = features[name]
    return matrix


@dataclass(frozen=True, eq=False)
class FeatureScaler(Stored):
    """Counts and ratios have long tails, so a feature x is read as (arcsinh(x / scale) - mean) / std."""

    names: Strings
    scales: Array
    means: Array
    inverse_stds: Array

    @classmethod
    def fit(cls, names: list[str], values: Array) -> Self:
        values = values[:, :: max(1, values.shape[1] // SAMPLED_ROWS)]
        medians = [np.median(np.abs(row[row != 0])) / 2 if row.any() else 1 for row in values]
        logs = np.arcsinh(values / (scales := np.array(medians, np.float32)[:, None]))
        stds = logs.std(axis=1, keepdims=True)
        inverse_stds = np.divide(1, stds, out=np.zeros_like(stds), where=stds > 1e-3)
        return cls(Strings.of(names), scales, logs.mean(axis=1, keepdims=True), inverse_stds)

    @classmethod
    def empty(cls) -> Self:
        return cls.fit([], np.zeros((0, 1), np.float32))

    def transform(self, values: Array) -> Array:
        return squashed(np.ascontiguousarray(values), self.scales, self.means, self.inverse_stds, MAX_INPUT)

    def __call__(self, features: Features, count: int) -> Array:
        return self.transform(feature_matrix(features, self._names, count))

    @cached_property
    def _names(self) -> list[str]:
        return list(self.names)
