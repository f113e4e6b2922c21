"""When each interaction happened."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from warmstart.arrays import Array, Sparse, row_numbers


@dataclass(frozen=True, eq=False)
class Times:
    pairs: Sparse
    values: Array
    """One per stored entry of `pairs`, NaN where it is not known. Only their order has a meaning."""

    @classmethod
    def earliest(cls, pairs: Sparse, rows: Array, columns: Array, values: Array) -> Self:
        """The earliest of the values given for each of `pairs`. Values for other pairs are dropped."""
        width = np.int64(pairs.shape[1])
        stored, given = row_numbers(pairs) * width + pairs.indices, rows * width + columns
        order = np.argsort(stored, kind="stable")
        known = np.isin(given, stored)
        times = np.full(pairs.nnz, np.nan)
        np.fmin.at(times, order[np.searchsorted(stored[order], given[known])], values[known])
        return cls(pairs, times)

    def of(self, pairs: Sparse) -> Self:
        """The times of `pairs`, and no others."""
        return self.earliest(pairs, row_numbers(self.pairs), self.pairs.indices, self.values)
