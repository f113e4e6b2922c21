from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from warmstart.models.neural.embedding import SEARCH_SPACE, EmbeddingConfig, EmbeddingModel, FoldIn
from warmstart.models.options import DEPTHS, L2, Layers, Negatives, SelfSupervision

if TYPE_CHECKING:
    from warmstart.models.neural.embedding.fitting import FitPass


class MHCNConfig(EmbeddingConfig):
    search_space: ClassVar = SEARCH_SPACE | {"layers": DEPTHS, "ssl_weight": (0.0, 1e-6, 1e-5, 1e-4)}

    l2: L2 = 0.02
    negatives: Negatives = 32
    layers: Layers = 2
    ssl_weight: SelfSupervision = 1e-5
    neighbours: int = Field(100, ge=1)
    """How many nearest users, by shared items, a user keeps in the purchase channel."""


class MHCN(EmbeddingModel):
    """Convolution over social, joint and purchase motifs, with self-supervision."""

    config_type = MHCNConfig
    social = True

    @staticmethod
    def learn(fit: "FitPass", config: MHCNConfig) -> FoldIn:
        from warmstart.models.neural.mhcn.network import MHCNNetwork

        network = MHCNNetwork(fit, config.layers, config.neighbours, config.ssl_weight)
        return fit.train("training", network, config.learning_rate)
