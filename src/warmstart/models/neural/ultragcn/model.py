from typing import TYPE_CHECKING

from warmstart.models.neural.embedding import EmbeddingModel, FoldIn
from warmstart.models.neural.ultragcn.config import UltraGCNConfig

if TYPE_CHECKING:
    from warmstart.models.neural.embedding.fitting import FitPass


class UltraGCN(EmbeddingModel):
    """Factorisation whose loss stands in for infinitely many graph layers."""

    config_type = UltraGCNConfig

    @staticmethod
    def learn(fit: "FitPass", config: UltraGCNConfig) -> FoldIn:
        from warmstart.models.neural.ultragcn.network import UltraGCNNetwork

        return fit.train("training", UltraGCNNetwork(fit, config), config.learning_rate)
