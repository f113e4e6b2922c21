from typing import TYPE_CHECKING, ClassVar

from warmstart.models.neural.embedding import (
    NODE_DROPOUT_GRID,
    NODE_DROPOUT_SPACE,
    EmbeddingConfig,
    EmbeddingModel,
    FoldIn,
)
from warmstart.models.options import DEPTHS, L2, Layers, LearningRate, Negatives, NodeDropout

if TYPE_CHECKING:
    from warmstart.models.neural.embedding.fitting import FitPass


class LightGCNConfig(EmbeddingConfig):
    search_space: ClassVar = NODE_DROPOUT_SPACE | {"layers": DEPTHS}
    paper_grid: ClassVar = NODE_DROPOUT_GRID

    learning_rate: LearningRate = 0.02
    l2: L2 = 1e-3
    negatives: Negatives = 4
    layers: Layers = 3
    node_dropout: NodeDropout = 0.0


class LightGCN(EmbeddingModel):
    """Vectors averaged over the user-item graph, with no weights or activations."""

    config_type = LightGCNConfig

    @staticmethod
    def learn(fit: "FitPass", config: LightGCNConfig) -> FoldIn:
        from warmstart.models.neural.lightgcn.network import LightGCNNetwork

        network = LightGCNNetwork(fit, config.layers, node_dropout=config.node_dropout)
        return fit.train("training", network, config.learning_rate)
