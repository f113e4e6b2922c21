"""The two training stages are the paper's Algorithms 1 and 2."""

import numpy as np

from warmstart.models.neural.embedding.fitting import FitPass
from warmstart.models.neural.embedding.fold_in import Embeddings
from warmstart.models.neural.sgp.config import PRETRAINING_OPTIONS, SGPConfig
from warmstart.models.neural.sgp.distill import reconstruct
from warmstart.models.neural.sgp.network import ContrastiveFactors, SocialFactors
from warmstart.models.neural.sgp.similarity import similarity_factor
from warmstart.training.factors import Factors
from warmstart.training.graphs import user_item_graph
from warmstart.training.operators import SparseOperator


def pretrain(fit: FitPass, config: SGPConfig) -> Embeddings:
    names = (*PRETRAINING_OPTIONS, "pretrained_width", "negatives", "batch_size", "fold_in")
    return fit.trainer.cached(tuple(getattr(config, name) for name in names), lambda: _pretrain(fit, config))


def _pretrain(fit: FitPass, config: SGPConfig) -> Embeddings:
    start = fit.random_vectors(config.pretrained_width, 0.1, "pre-training")
    network: Factors
    if fit.data.friends.nnz:
        factor = SparseOperator(similarity_factor(fit.data, config.trust), fit.trainer.device)
        network = SocialFactors(*start, factor, config, fit.rng("dropout"))
    else:
        network = Factors(*start, "bce", config.pretrain_l2)
    return fit.train("pre-training", network, config.pretrain_learning_rate).vectors


def fine_tune(fit: FitPass, config: SGPConfig, pretrained: Embeddings) -> Embeddings:
    """By Eq. 10, each redrawn vector is joined to a fresh random one, and both halves are trained."""
    rng = fit.rng("distillation")
    fresh = fit.random_vectors(config.dim - pretrained.users.shape[1], 0.01, "fine-tuning")
    users, items = (
        np.hstack([reconstruct(learned, config.distill, config.components, rng), random])
        for learned, random in zip(pretrained, fresh, strict=True)
    )
    network: Factors
    if config.ssl_weight:
        graph = SparseOperator(user_item_graph(fit.data.interactions), fit.device)
        network = ContrastiveFactors(users, items, graph, config, fit.rng("anchors"))
    else:
        network = Factors(users, items, "bce", config.l2)
    return fit.train("fine-tuning", network, config.learning_rate).vectors
