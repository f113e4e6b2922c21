from typing import TYPE_CHECKING

from warmstart.models.neural.embedding import EmbeddingConfig, EmbeddingModel, FoldIn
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
    def learn(fit: "FitPass", config: SBPRConfig) -> FoldIn:
        from warmstart.models.neural.sbpr.network import SBPRNetwork, SocialSampler

        network = SBPRNetwork(*fit.random_vectors(config.dim, 0.01), "bpr", config.l2)
        sampler = SocialSampler(fit.data, config.negatives, config.batch_size)
        return fit.train("training", network, config.learning_rate, sampler)
