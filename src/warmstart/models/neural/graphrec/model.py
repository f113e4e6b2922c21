from typing import TYPE_CHECKING, ClassVar

from warmstart.models.neural.embedding import DROPOUT_GRID, SEARCH_SPACE, EmbeddingConfig, EmbeddingModel, FoldIn
from warmstart.models.options import L2, Dropout, Negatives

if TYPE_CHECKING:
    from warmstart.models.neural.embedding.fitting import FitPass


class GraphRecConfig(EmbeddingConfig):
    search_space: ClassVar = SEARCH_SPACE | {"dropout": (0.0, 0.1, 0.3, 0.5)}
    paper_grid: ClassVar = DROPOUT_GRID

    l2: L2 = 1e-3
    negatives: Negatives = 4
    dropout: Dropout = 0.0


class GraphRec(EmbeddingModel):
    """Attention over a user's items and friends and an item's users, scored by a perceptron."""

    config_type = GraphRecConfig
    social = True
    validation_size = 1 / 3

    @staticmethod
    def learn(fit: "FitPass", config: GraphRecConfig) -> FoldIn:
        from warmstart.models.neural.graphrec.network import GraphRecNetwork

        return fit.train("training", GraphRecNetwork(fit, config.dropout), config.learning_rate)
