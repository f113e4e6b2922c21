from typing import TYPE_CHECKING, ClassVar

from warmstart.models.neural.embedding.config import PAPER_DROPOUT, PAPER_GRID, SEARCH_SPACE, EmbeddingConfig
from warmstart.models.neural.embedding.fold_in import FoldIn
from warmstart.models.neural.embedding.model import EmbeddingModel
from warmstart.models.options import L2, Dropout, Negatives

if TYPE_CHECKING:
    from warmstart.models.neural.embedding.fitting import FitPass


class GraphRecConfig(EmbeddingConfig):
    search_space: ClassVar = SEARCH_SPACE | {"dropout": (0.0, 0.1, 0.3, 0.5)}
    paper_grid: ClassVar = PAPER_GRID | PAPER_DROPOUT

    l2: L2 = 1e-3
    negatives: Negatives = 4
    dropout: Dropout = 0.0


class GraphRec(EmbeddingModel):
    """Attention over items, friends and audiences, scored by a perceptron."""

    config_type = GraphRecConfig
    social = True
    validation_size = 1 / 3

    @staticmethod
    def learn(current: "FitPass", config: GraphRecConfig) -> FoldIn:
        from warmstart.models.neural.graphrec.network import GraphRecNetwork

        return current.train("training", GraphRecNetwork(current, config), config.learning_rate)
