"""LightGCN (He et al., SIGIR 2020): E = (I + L + ... + L^K) E0 / (K + 1), trained with BPR.

L is the user-item graph, normalised symmetrically, with no self-loops and no weights. L2 is on E0.
"""

from typing import TYPE_CHECKING, ClassVar

from warmstart.models.embedding.config import SEARCH_SPACE, EmbeddingConfig
from warmstart.models.embedding.fold_in import FoldIn
from warmstart.models.embedding.model import EmbeddingModel
from warmstart.models.options import L2, Layers, LearningRate, Negatives

if TYPE_CHECKING:
    from warmstart.models.embedding.fitting import Pass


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
    def learn(current: "Pass", config: LightGCNConfig) -> FoldIn:
        from warmstart.models.networks.lightgcn import LightGCNNetwork

        return current.train("training", LightGCNNetwork(current, config), config.learning_rate)
