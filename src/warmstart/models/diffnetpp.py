"""DiffNet++ (Wu et al., TKDE 2020): influence from friends and interest from items diffuse together, under attention.

In each layer a user adds an attention-weighted mix of two attention-weighted means, of their friends and of their
items; an item adds one of its users. Layers 0 to K are joined end to end and trained with BPR, without side features.
"""

from typing import TYPE_CHECKING, ClassVar

from warmstart.models.embedding.config import SEARCH_SPACE, EmbeddingConfig
from warmstart.models.embedding.fold_in import FoldIn
from warmstart.models.embedding.model import EmbeddingModel
from warmstart.models.options import L2, Layers, Negatives

if TYPE_CHECKING:
    from warmstart.models.embedding.fitting import Pass


class DiffNetPPConfig(EmbeddingConfig):
    search_space: ClassVar = SEARCH_SPACE | {"layers": (1, 2, 3)}

    l2: L2 = 0.01
    negatives: Negatives = 4
    layers: Layers = 2


class DiffNetPP(EmbeddingModel):
    """Friends' influence and items' interest, diffused under two levels of attention."""

    config_type = DiffNetPPConfig
    social = True

    @staticmethod
    def learn(current: "Pass", config: DiffNetPPConfig) -> FoldIn:
        from warmstart.models.networks.diffnetpp import DiffNetPPNetwork

        return current.train("training", DiffNetPPNetwork(current, config), config.learning_rate)
