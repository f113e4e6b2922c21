from typing import TYPE_CHECKING

from warmstart.models.neural.embedding.config import EmbeddingConfig
from warmstart.models.neural.embedding.fold_in import FoldIn
from warmstart.models.neural.embedding.model import EmbeddingModel
from warmstart.models.options import L2, Negatives

if TYPE_CHECKING:
    from warmstart.models.neural.embedding.fitting import FitPass


class SBPRConfig(EmbeddingConfig):
    l2: L2 = 0.01
    negatives: Negatives = 4


class SBPR(EmbeddingModel):
    """Factorisation that ranks your items above your friends', and theirs above the rest."""

    config_type = SBPRConfig
    social = True

    @staticmethod
    def learn(current: "FitPass", config: SBPRConfig) -> FoldIn:
        from warmstart.models.neural.sbpr.network import SBPRNetwork, SocialSampler

        network = SBPRNetwork(*current.random_vectors(config.dim, 0.01), "bpr", config.l2)
        sampler = SocialSampler(current.data, config.negatives, config.batch_size)
        return current.train("training", network, config.learning_rate, sampler)
