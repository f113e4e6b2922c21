from typing import TYPE_CHECKING, ClassVar

from warmstart.models.neural.embedding import SEARCH_SPACE, EmbeddingConfig, EmbeddingModel, FoldIn
from warmstart.models.options import DEPTHS, L2, Layers, Negatives

if TYPE_CHECKING:
    from warmstart.models.neural.embedding.fitting import FitPass


class DiffNetPPConfig(EmbeddingConfig):
    search_space: ClassVar = SEARCH_SPACE | {"layers": DEPTHS}

    l2: L2 = 0.01
    negatives: Negatives = 4
    layers: Layers = 2


class DiffNetPP(EmbeddingModel):
    """Friends' influence and items' interest, diffused under two levels of attention."""

    config_type = DiffNetPPConfig
    social = True

    @staticmethod
    def learn(fit: "FitPass", config: DiffNetPPConfig) -> FoldIn:
        from warmstart.models.neural.diffnetpp.network import DiffNetPPNetwork

        return fit.train("training", DiffNetPPNetwork(fit, config.layers), config.learning_rate)
