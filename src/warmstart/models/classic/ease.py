"""EASE (Steck, WWW 2019): s = xW, with W_ij = -P_ij / P_jj off the diagonal, where P = (R'R + l2 I)^-1.

W is dense, so it covers only the `max_items` most popular items. The others rank last, and are ignored in a history.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from pydantic import Field

from warmstart.arrays import Array, Arrays, Sparse
from warmstart.data.batch import QueryBatch
from warmstart.data.dataset import Dataset
from warmstart.errors import WarmstartError, warn
from warmstart.models.base import Model
from warmstart.models.classic.profiles import ProfileConfig, profiles, ranked_last
from warmstart.training.run import Run

_BLOCK = 512
_WARN_FROM_BYTES = 10**8


class EASEConfig(ProfileConfig):
    search_space: ClassVar = {"l2": (10, 30, 100, 250, 500, 1000, 3000)}

    l2: float = Field(250.0, gt=0)
    """The ridge penalty."""
    max_items: int = Field(8000, ge=1)
    """Only this many of the most popular items are modelled. Memory and file take 4 bytes times its square."""


@dataclass(frozen=True, eq=False)
class EASE(Model):
    """A ridge regression of each item on the others, in closed form."""

    config_type = EASEConfig

    config: EASEConfig
    items: Array
    weights: Array

    @classmethod
    def fit(cls, data: Dataset, config: EASEConfig, run: Run) -> Self:
        warm = int(np.count_nonzero(data.popularity))
        count = min(warm, config.max_items)
        if count < warm or 4 * count**2 >= _WARN_FROM_BYTES:
            warn(
                f"EASE is about to allocate {4 * count**2 / 1e9:.2f} GB for a dense matrix over the {count:,} most "
                f"popular of {warm:,} items; any others will rank last. Set max_items to change that."
            )
        items = np.sort(np.argsort(-data.popularity, kind="stable")[:count])
        return cls(config, items, _regress(data.interactions[:, items], config.l2))

    def score(self, queries: QueryBatch) -> Array:
        rows = profiles(queries, self.config.friend_weight)
        scores = np.zeros(rows.shape, np.float32)
        scores[:, self.items] = rows[:, self.items] @ self.weights
        return ranked_last(scores, np.setdiff1d(np.arange(rows.shape[1]), self.items))

    def to_arrays_without(self, users: Array, items: Array) -> Arrays:
        kept = ~np.isin(self.items, items)
        return {"items": self.items[kept], "weights": self.weights[np.ix_(kept, kept)]}

    def to_arrays(self) -> Arrays:
        return {"items": self.items, "weights": self.weights}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], data: Dataset, config: EASEConfig) -> Self:
        return cls(config, arrays["items"], arrays["weights"])


def _regress(rows: Sparse, l2: float) -> Array:
    """Return W. Every step works in place, so only one dense matrix is ever held."""
    from scipy.linalg.lapack import spotrf, spotri

    columns, count = rows.T.tocsr(), rows.shape[1]
    matrix: Array = np.empty((count, count), np.float32)
    for start in range(0, count, _BLOCK):
        matrix[start : start + _BLOCK] = (columns[start : start + _BLOCK] @ rows).toarray()
    matrix.flat[:: count + 1] += l2
    # LAPACK works in place on the transposed view, and fills only our lower triangle.
    factor, failed = spotrf(matrix.T, overwrite_a=True)
    if failed:
        raise WarmstartError(f"EASE cannot be solved with l2={l2:g}, since some items are too alike. Raise l2.")
    matrix = spotri(factor, overwrite_c=True)[0].T
    for item in range(count):
        matrix[item, item + 1 :] = matrix[item + 1 :, item]
    matrix /= -matrix.diagonal()
    np.fill_diagonal(matrix, 0)
    return matrix
