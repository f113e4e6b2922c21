from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from warmstart.models.neural.embedding import SEARCH_SPACE, EmbeddingConfig, EmbeddingModel, FoldIn
from warmstart.models.options import Negatives, Neighbours

if TYPE_CHECKING:
    from warmstart.models.neural.embedding.fitting import FitPass


class UltraGCNConfig(EmbeddingConfig):
    search_space: ClassVar = SEARCH_SPACE | {"negative_weight": (10, 30, 100, 300), "item_weight": (5e-4, 0.03, 1.0)}

    l2: float = Field(1e-3, ge=0)
    """Weight of half the squared norms of both whole tables, beside a batch's summed loss."""
    negatives: Negatives = 64
    negative_weight: float = Field(30.0, gt=0)
    """Weight of the mean loss of a pair's negatives."""
    base_weight: float = Field(1e-8, ge=0)
    """Added to every pair's weight from the degrees: in the authors' code w1 and w3, with w2 = w4 = 1."""
    item_weight: float = Field(5e-4, ge=0)
    """Weight of the loss that draws a user to the neighbours of their items: lambda in the authors' code."""
    neighbours: Neighbours = 10


class UltraGCN(EmbeddingModel):
    """Factorisation whose loss stands in for infinitely many graph layers."""

    config_type = UltraGCNConfig

    @staticmethod
    def learn(fit: "FitPass", config: UltraGCNConfig) -> FoldIn:
        from warmstart.models.neural.ultragcn.network import UltraGCNNetwork

        network = UltraGCNNetwork(
            fit, config.neighbours, config.base_weight, config.negative_weight, config.item_weight
        )
        return fit.train("training", network, config.learning_rate)
