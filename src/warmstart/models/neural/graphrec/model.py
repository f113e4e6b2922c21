from typing import TYPE_CHECKING, ClassVar

from warmstart.models.neural.embedding import (
    NODE_DROPOUT_GRID,
    NODE_DROPOUT_SPACE,
    EmbeddingConfig,
    EmbeddingModel,
    FoldIn,
)
from warmstart.models.options import L2, Dropout, LearningRate, Negatives, NodeDropout

if TYPE_CHECKING:
    from warmstart.models.neural.embedding.fitting import FitPass


class GraphRecConfig(EmbeddingConfig):
    search_space: ClassVar = NODE_DROPOUT_SPACE | {"dropout": (0.0, 0.1, 0.3, 0.5)}
    paper_grid: ClassVar = NODE_DROPOUT_GRID

    learning_rate: LearningRate = 0.002
    l2: L2 = 0.05
    negatives: Negatives = 16
    dropout: Dropout = 0.0
    node_dropout: NodeDropout = 0.0


class GraphRec(EmbeddingModel):
    """Attention over a user's items and friends and an item's users, scored by a perceptron."""

    config_type = GraphRecConfig
    social = True
    validation_size = 1 / 3

    @staticmethod
    def learn(fit: "FitPass", config: GraphRecConfig) -> FoldIn:
        from warmstart.models.neural.graphrec.network import GraphRecNetwork, factorised

        network = GraphRecNetwork(fit, factorised(fit), config.dropout, config.node_dropout)
        return fit.train("training", network, config.learning_rate)
