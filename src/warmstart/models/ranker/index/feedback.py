"""What the data says beyond who has what: the types of the likes, and their ratings."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from warmstart.arrays import NO_INDICES, Array, Sparse, row_numbers
from warmstart.data.dataset import Dataset
from warmstart.models.ranker.stored import Stored

# The commonest types each have a channel, and any other shares that of the nearest weight.
MAX_CHANNELS = 4
MEDIAN = 0.5
"""An unknown rating has this percentile."""


@dataclass(frozen=True, eq=False)
class TypeChannels(Stored):
    """There are none where the likes are all of one type."""

    of_code: Array
    """The last entry is the channel of an item that a query only names, which counts as a plain like."""
    weights: Array
    """They are over the mean weight of the data's likes."""

    @classmethod
    def of(cls, data: Dataset, wanted: bool) -> Self:
        if data.types is None or not wanted:
            return cls(NO_INDICES, np.empty(0, np.float32))
        weights = np.array([*data.feedback.weights.values(), 1], np.float32)
        counts = np.bincount(data.types)
        kept = np.argsort(-counts, kind="stable")[: min(MAX_CHANNELS, np.count_nonzero(counts))]
        of_code = np.abs(np.log(np.maximum(weights[:, None], 1e-6) / weights[kept])).argmin(axis=1)
        of_code[kept] = np.arange(len(kept))
        return cls(of_code, weights[kept] / weights[data.types].mean())

    def __len__(self) -> int:
        return len(self.weights)

    def gains(self, types: Array) -> Array:
        """How much a like of each type is worth."""
        return self.weights[self.of_code[types.astype(np.int64)]] if len(self) else np.ones(len(types), np.float32)


def rating_offsets(data: Dataset) -> Sparse | None:
    """Each rating's percentile among its user's own, less the median, so that no scale matters."""
    if data.weights is None:
        return None
    known, liked = ~np.isnan(data.weights.values), data.interactions
    levels = np.unique(data.weights.values[known], return_inverse=True)[1]
    owners = row_numbers(liked)[known].astype(np.int64)
    keys = owners * (len(levels) + 1) + levels
    ordered, sizes = np.sort(keys), np.bincount(owners)
    midranks = (np.searchsorted(ordered, keys) + np.searchsorted(ordered, keys, side="right")) / 2
    offsets = np.zeros(len(known), np.float32)
    offsets[known] = (midranks - (np.cumsum(sizes) - sizes)[owners]) / sizes[owners] - MEDIAN
    return sp.csr_array((offsets, liked.indices, liked.indptr), shape=liked.shape) if offsets.any() else None
