from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from warmstart.models.neural.embedding import (
    NODE_DROPOUT_GRID,
    NODE_DROPOUT_SPACE,
    EmbeddingConfig,
    EmbeddingModel,
    FoldIn,
)
from warmstart.models.options import DEPTHS, L2, Layers, Negatives, NodeDropout, Width

if TYPE_CHECKING:
    from warmstart.models.neural.embedding.fitting import FitPass


class MPSRConfig(EmbeddingConfig):
    search_space: ClassVar = NODE_DROPOUT_SPACE | {"layers": DEPTHS, "groups": (2, 4, 8)}
    paper_grid: ClassVar = NODE_DROPOUT_GRID

    dim: Width = Field(64, description="Twice the width of a perspective's vectors: a score adds up two of them.")
    l2: L2 = 1e-3
    negatives: Negatives = 8
    layers: Layers = 2
    groups: int = Field(4, ge=1, le=32)
    """Groups of items, found by k-means on an SVD of the interactions."""
    node_dropout: NodeDropout = 0.0


class MPSR(EmbeddingModel):
    """A reconstruction: graph convolution per group of items, with trust that differs by group."""

    config_type = MPSRConfig
    social = True
    reconstruction = True

    @staticmethod
    def learn(fit: "FitPass", config: MPSRConfig) -> FoldIn:
        from warmstart.models.neural.mpsr.network import MPSRNetwork

        network = MPSRNetwork(fit, config.layers, config.groups, config.node_dropout)
        return fit.train("training", network, config.learning_rate)
