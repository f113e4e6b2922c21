"""ItemKNN (Sarwar et al., WWW 2001): s = xW, where column j of W holds the cosines of j's nearest items.

Scores are not divided by the sum of the cosines, which would flatten binary data.
"""

from typing import ClassVar, Self

import numpy as np

from warmstart.data.dataset import Dataset
from warmstart.models.classic.linear import SparseLinearModel
from warmstart.models.classic.profiles import ProfileConfig
from warmstart.models.options import KNN_SEARCH_SPACE, Neighbours, Shrink
from warmstart.training.run import Run


class ItemKNNConfig(ProfileConfig):
    search_space: ClassVar = KNN_SEARCH_SPACE

    neighbours: Neighbours = 100
    shrink: Shrink = 30.0


class ItemKNN(SparseLinearModel):
    """Items whose users are most like those of your items."""

    config_type = ItemKNNConfig

    @classmethod
    def fit(cls, data: Dataset, config: ItemKNNConfig, run: Run) -> Self:
        from warmstart.training.graphs import nearest_rows

        norms = np.sqrt(data.popularity)
        nearest = nearest_rows(data.audiences, config.neighbours, norms, norms, shrink=config.shrink)
        return cls(nearest.T.tocsr(), config)
