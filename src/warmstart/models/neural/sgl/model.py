from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from warmstart.models.neural.embedding.config import SEARCH_SPACE
from warmstart.models.neural.embedding.fold_in import FoldIn
from warmstart.models.neural.embedding.model import EmbeddingModel
from warmstart.models.neural.lightgcn.model import LightGCNConfig
from warmstart.models.options import SelfSupervision, Temperature

if TYPE_CHECKING:
    from warmstart.models.neural.embedding.fitting import FitPass


class SGLConfig(LightGCNConfig):
    search_space: ClassVar = SEARCH_SPACE | {"ssl_weight": (0.005, 0.02, 0.05, 0.1), "temperature": (0.1, 0.2, 0.5)}

    ssl_weight: SelfSupervision = 0.02
    temperature: Temperature = 0.2
    edge_dropout: float = Field(0.1, ge=0, lt=1)
    """Share of the interactions that each thinned graph loses, redrawn for every epoch."""
    anchors: int = Field(256, ge=1)
    """Most users, and most items, of a batch that enter the contrastive loss."""


class SGL(EmbeddingModel):
    """LightGCN, also trained to recognise each node across two thinned graphs."""

    config_type = SGLConfig

    @staticmethod
    def learn(current: "FitPass", config: SGLConfig) -> FoldIn:
        from warmstart.models.neural.sgl.network import SGLNetwork, ViewSampler

        return current.train(
            "training", SGLNetwork(current, config), config.learning_rate, ViewSampler(current, config)
        )
