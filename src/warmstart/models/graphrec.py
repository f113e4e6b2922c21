"""GraphRec (Fan et al., WWW 2019): attention over a user's items, their friends and an item's users, then a perceptron.

For implicit data there is one constant opinion, which is a bias, and the loss is BCE. Every neighbour is used, with
no sampling. While a pair is being trained on, it is hidden from both of its ends, or the edge would give itself away.
"""

from typing import TYPE_CHECKING, ClassVar

from warmstart.models.embedding.config import PAPER_DROPOUT, PAPER_GRID, SEARCH_SPACE, EmbeddingConfig
from warmstart.models.embedding.fold_in import FoldIn
from warmstart.models.embedding.model import EmbeddingModel
from warmstart.models.options import L2, Dropout, Negatives

if TYPE_CHECKING:
    from warmstart.models.embedding.fitting import Pass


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
    def learn(current: "Pass", config: GraphRecConfig) -> FoldIn:
        from warmstart.models.networks.graphrec import GraphRecNetwork

        return current.train("training", GraphRecNetwork(current, config), config.learning_rate)
