from typing import TYPE_CHECKING, ClassVar

from warmstart.models.neural.embedding import (
    NODE_DROPOUT_GRID,
    NODE_DROPOUT_SPACE,
    EmbeddingConfig,
    EmbeddingModel,
    FoldIn,
)
from warmstart.models.options import DEPTHS, L2, Dropout, Layers, Negatives, NodeDropout

if TYPE_CHECKING:
    from warmstart.models.neural.embedding.fitting import FitPass


class NGCFConfig(EmbeddingConfig):
    search_space: ClassVar = NODE_DROPOUT_SPACE | {"layers": DEPTHS, "dropout": (0.0, 0.1, 0.2, 0.3)}
    paper_grid: ClassVar = NODE_DROPOUT_GRID

    l2: L2 = 0.02
    negatives: Negatives = 4
    layers: Layers = 3
    dropout: Dropout = 0.1
    node_dropout: NodeDropout = 0.0


class NGCF(EmbeddingModel):
    """Graph convolution with weights, activations and a product term."""

    config_type = NGCFConfig

    @staticmethod
    def learn(fit: "FitPass", config: NGCFConfig) -> FoldIn:
        from warmstart.models.neural.ngcf.network import NGCFNetwork

        network = NGCFNetwork(fit, config.layers, config.dropout, config.node_dropout)
        return fit.train("training", network, config.learning_rate)
