from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from warmstart.models.neural.embedding import SEARCH_SPACE, EmbeddingModel, FoldIn
from warmstart.models.neural.lightgcn.model import LightGCNConfig
from warmstart.models.options import DEPTHS, SelfSupervision, Temperature

if TYPE_CHECKING:
    from warmstart.models.neural.embedding.fitting import FitPass


class SCDSRConfig(LightGCNConfig):
    search_space: ClassVar = SEARCH_SPACE | {"ssl_weight": (0.001, 0.003, 0.01, 0.03), "layers": DEPTHS}

    ssl_weight: SelfSupervision = 0.01
    temperature: Temperature = 0.2
    anchors: int = Field(1024, ge=1)
    """At most this many bridge users of a batch enter the contrastive loss."""


class SCDSR(EmbeddingModel):
    """A reconstruction: LightGCN over friends and items, with the two views tied together."""

    config_type = SCDSRConfig
    social = True
    reconstruction = True

    @staticmethod
    def learn(fit: "FitPass", config: SCDSRConfig) -> FoldIn:
        from warmstart.models.neural.scdsr.network import SCDSRNetwork

        network = SCDSRNetwork(fit, config.layers, config.ssl_weight, config.temperature, config.anchors)
        return fit.train("training", network, config.learning_rate)
