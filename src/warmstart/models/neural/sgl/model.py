from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from warmstart.models.neural.embedding import SEARCH_SPACE, EmbeddingModel, FoldIn
from warmstart.models.neural.lightgcn.model import LightGCNConfig
from warmstart.models.options import SelfSupervision, Temperature

if TYPE_CHECKING:
    from warmstart.models.neural.embedding.fitting import FitPass


class SGLConfig(LightGCNConfig):
    search_space: ClassVar = SEARCH_SPACE | {
        "ssl_weight": (0.005, 0.02, 0.05, 0.1, 0.3),
        "temperature": (0.1, 0.2, 0.5, 1.0),
    }

    ssl_weight: SelfSupervision = 0.02
    temperature: Temperature = 0.2
    edge_dropout: float = Field(0.1, ge=0, lt=1)
    """Share of the interactions that each augmented graph loses, redrawn for every epoch."""
    anchors: int = Field(256, ge=1)
    """At most this many users, and this many items, of a batch enter the contrastive loss."""


class SGL(EmbeddingModel):
    """LightGCN, also trained to recognise each node across two graphs with edge dropout."""

    config_type = SGLConfig

    @staticmethod
    def learn(fit: "FitPass", config: SGLConfig) -> FoldIn:
        from warmstart.models.neural.sgl.network import SGLNetwork, ViewSampler

        network = SGLNetwork(fit, config.layers, config.ssl_weight, config.temperature)
        sampler = ViewSampler(fit, config.edge_dropout, config.anchors)
        return fit.train("training", network, config.learning_rate, sampler)
