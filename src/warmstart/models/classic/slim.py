"""SLIM (Ning and Karypis, ICDM 2011): s = xW, where column j of W is a non-negative elastic net for item j.

Each column minimises |r_j - Rw|^2 / 2 + l2 |w|^2 / 2 + l1 |w|_1 with w_j = 0. Only its largest weights are stored.
"""

from typing import ClassVar, Self

from pydantic import Field

from warmstart.arrays import from_slots
from warmstart.data.dataset import Dataset
from warmstart.models.classic.linear import SparseLinearModel
from warmstart.models.classic.profiles import ProfileConfig
from warmstart.training.run import Run


class SLIMConfig(ProfileConfig):
    search_space: ClassVar = {"l1": (0, 0.01, 0.1, 0.5, 1, 2), "l2": (5, 20, 50, 200, 500, 2000, 5000, 20000)}

    l1: float = Field(0.1, ge=0)
    """Weight of the absolute values. Items that share this many users or fewer get no weight."""
    l2: float = Field(200.0, ge=0)
    """Weight of half the squares."""
    epochs: int = Field(50, ge=1)
    """Cap on the sweeps of coordinate descent for each item."""
    neighbours: int = Field(300, ge=1)
    """The largest number of weights that are stored for an item."""


class SLIM(SparseLinearModel):
    """A sparse, non-negative regression of each item on the others."""

    config_type = SLIMConfig

    @classmethod
    def fit(cls, data: Dataset, config: SLIMConfig, run: Run) -> Self:
        from warmstart.kernels.regression import elastic_nets

        rows, columns, items = data.interactions, data.audiences, len(data.items)
        parts = columns.indptr, columns.indices, rows.indptr, rows.indices
        slots = elastic_nets(*parts, config.l1, config.l2, config.epochs, min(config.neighbours, items))
        return cls(from_slots(*slots, items).T.tocsr(), config)
