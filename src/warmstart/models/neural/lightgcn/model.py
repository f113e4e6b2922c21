from typing import TYPE_CHECKING, ClassVar

from warmstart.models.neural.embedding import SEARCH_SPACE, EmbeddingConfig, EmbeddingModel, FoldIn
from warmstart.models.options import L2, Layers, LearningRate, Negatives

if TYPE_CHECKING:
    from warmstart.models.neural.embedding.fitting import FitPass


class LightGCNConfig(EmbeddingConfig):
    search_space: ClassVar = SEARCH_SPACE | {"layers": (1, 2, 3, 4)}

    learning_rate: LearningRate = 0.02
    l2: L2 = 1e-3
    negatives: Negatives = 4
    layers: Layers = 3


class LightGCN(EmbeddingModel):
    """Vectors averaged over the user-item graph, with no weights or activations."""

    config_type = LightGCNConfig

    @staticmethod
    def learn(fit: "FitPass", config: LightGCNConfig) -> FoldIn:
        from warmstart.models.neural.lightgcn.network import LightGCNNetwork

        return fit.train("training", LightGCNNetwork(fit, config.layers), config.learning_rate)
