"""The teacher learns the ground-truth vectors from whole histories."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from warmstart.arrays import Array
from warmstart.data.dataset import Dataset
from warmstart.models.neural.embedding.config import EmbeddingConfig
from warmstart.models.neural.embedding.fitting import FitPass
from warmstart.models.neural.embedding.fold_in import Embeddings
from warmstart.models.neural.embedding.tower_network import TowerFactors
from warmstart.models.neural.ptgnn.config import PTGNNConfig
from warmstart.models.neural.sgp.config import SGPConfig
from warmstart.models.neural.sgp.stages import fine_tune, pretrain
from warmstart.training.layers import Dense, Perceptron
from warmstart.training.operators import gather, pair_scores, to_numpy
from warmstart.training.sampling import PairBatch
from warmstart.training.trainer import Trainer

HIDDEN, NEGATIVES, LEARNING_RATE = 8, 8, 0.02
# Without weight decay the perceptron magnifies small vectors, and so escapes their L2.
LAYER_DECAY = 0.01


class SharedNCF(TowerFactors):
    """Its dot product and its perceptron share their tables, so that each node has one vector to be reconstructed."""

    def __init__(self, fit: FitPass) -> None:
        dim, rng = fit.config.dim, fit.rng("teacher's layers")
        super().__init__(*fit.random_vectors(dim, 0.01, "teacher"), "bce", fit.config.l2)
        self.user_input, self.item_input = Dense(dim, HIDDEN, rng), Dense(dim, HIDDEN, rng)
        self.perceptron = Perceptron([HIDDEN, 1], rng)

    def encode(self) -> tuple[Tensor, Tensor]:
        return self.user_input(self.users), self.item_input(self.items)

    def scores(self, batch: PairBatch) -> Tensor:
        users = gather(self.users, batch.users)
        deep = self.through_tower(self.user_input(users), gather(self.item_input(self.items), batch.items))
        return pair_scores(users, self.items, torch.arange(len(users), device=users.device), batch.items) + deep

    def penalty(self, batch: PairBatch) -> Tensor:
        layers = self.user_input, self.item_input, *self.perceptron.layers
        return super().penalty(batch) + LAYER_DECAY * sum(layer.weight.square().sum() for layer in layers)

    @torch.no_grad()
    def vectors(self) -> tuple[Array, Array]:
        users, items = super().vectors()
        return np.hstack([to_numpy(self.users), users]), np.hstack([to_numpy(self.items), items])


def train_teacher(data: Dataset, config: PTGNNConfig, trainer: Trainer) -> Array:
    """Return a vector for each user, then for each item."""
    trainer = replace(trainer, prefix="teacher's ")
    return trainer.cached(
        (config.teacher, config.dim, config.teacher_l2), lambda: _train_teacher(data, config, trainer)
    )


def _train_teacher(data: Dataset, config: PTGNNConfig, trainer: Trainer) -> Array:
    if config.teacher == "sgp":
        options = SGPConfig.parse({"dim": config.dim})
        fit = FitPass(data, options, trainer)
        vectors = fine_tune(fit, options, pretrain(fit, options))
    else:
        settings = {"dim": config.dim, "l2": config.teacher_l2, "negatives": NEGATIVES}
        fit = FitPass(data, EmbeddingConfig.parse(settings), trainer)
        learned = fit.train("NCF", SharedNCF(fit), LEARNING_RATE).vectors
        vectors = Embeddings(*(side[:, : config.dim] for side in learned))
    return np.vstack(vectors)
