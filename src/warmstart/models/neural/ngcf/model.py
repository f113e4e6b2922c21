from typing import TYPE_CHECKING, ClassVar

from warmstart.models.neural.embedding.config import PAPER_DROPOUT, PAPER_GRID, SEARCH_SPACE, EmbeddingConfig
from warmstart.models.neural.embedding.fold_in import FoldIn
from warmstart.models.neural.embedding.model import EmbeddingModel
from warmstart.models.options import L2, Dropout, Layers, Negatives

if TYPE_CHECKING:
    from warmstart.models.neural.embedding.fitting import FitPass


class NGCFConfig(EmbeddingConfig):
    search_space: ClassVar = SEARCH_SPACE | {"layers": (1, 2, 3), "dropout": (0.0, 0.1, 0.2, 0.3)}
    paper_grid: ClassVar = PAPER_GRID | PAPER_DROPOUT

    l2: L2 = 0.02
    negatives: Negatives = 4
    layers: Layers = 3
    dropout: Dropout = 0.1


class NGCF(EmbeddingModel):
    """Graph convolution with weights, activations and a product term."""

    config_type = NGCFConfig

    @staticmethod
    def learn(current: "FitPass", config: NGCFConfig) -> FoldIn:
        from warmstart.models.neural.ngcf.network import NGCFNetwork

        return current.train("training", NGCFNetwork(current, config), config.learning_rate)
