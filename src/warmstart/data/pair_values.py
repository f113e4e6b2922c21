"""A number for each interaction, such as its time or its rating."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from warmstart.arrays import Array, Sparse, row_numbers


@dataclass(frozen=True, eq=False)
class PairValues:
    pairs: Sparse
    values: Array
    """One per stored entry of `pairs`, NaN where it is not known. Only their order has a meaning."""

    @classmethod
    def merged(cls, pairs: Sparse, rows: Array, columns: Array, values: Array, merge: np.ufunc = np.fmin) -> Self:
        """One value for each of `pairs`, by default the least of those given. Values for other pairs are dropped."""
        width = np.int64(pairs.shape[1])
        stored, given = row_numbers(pairs) * width + pairs.indices, rows * width + columns
        order = np.argsort(stored, kind="stable")
        known = np.isin(given, stored)
        result = np.full(pairs.nnz, np.nan)
        merge.at(result, order[np.searchsorted(stored[order], given[known])], values[known])
        return cls(pairs, result)

    def of(self, pairs: Sparse) -> Self:
        """The values of `pairs`, and no others."""
        return self.merged(pairs, row_numbers(self.pairs), self.pairs.indices, self.values)
