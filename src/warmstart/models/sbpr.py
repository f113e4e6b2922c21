"""SBPR (Zhao, McAuley and King, CIKM 2014): own items above friends' items, and those above the rest.

The score is MF's. The first margin is divided by one more than the number of friends who have the item. A user whose
friends add no item is trained with plain BPR.
"""

from typing import TYPE_CHECKING

from warmstart.models.embedding.config import EmbeddingConfig
from warmstart.models.embedding.fold_in import FoldIn
from warmstart.models.embedding.model import EmbeddingModel
from warmstart.models.options import L2, Negatives

if TYPE_CHECKING:
    from warmstart.models.embedding.fitting import Pass


class SBPRConfig(EmbeddingConfig):
    l2: L2 = 0.01
    negatives: Negatives = 4


class SBPR(EmbeddingModel):
    """Factorisation that ranks your items above your friends', and theirs above the rest."""

    config_type = SBPRConfig
    social = True

    @staticmethod
    def learn(current: "Pass", config: SBPRConfig) -> FoldIn:
        from warmstart.models.networks.sbpr import SBPRNetwork, SocialSampler

        network = SBPRNetwork(*current.random_vectors(config.dim, 0.01), "bpr", config.l2)
        sampler = SocialSampler(current.data, config.negatives, config.batch_size)
        return current.train("training", network, config.learning_rate, sampler)
