"""The ground truth: vectors learned from whole histories."""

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
# Without it the perceptron magnifies small vectors, and so escapes their L2.
LAYER_DECAY = 0.01


class SharedNCF(TowerFactors):
    """A dot product plus a perceptron over the same tables, so that each node has one vector to be rebuilt."""

    def __init__(self, current: FitPass) -> None:
        dim, rng = current.config.dim, current.rng("teacher's layers")
        super().__init__(*current.random_vectors(dim, 0.01, "teacher"), "bce", current.config.l2)
        self.of_users, self.of_items = Dense(dim, HIDDEN, rng), Dense(dim, HIDDEN, rng)
        self.perceptron = Perceptron([HIDDEN, 1], rng)

    def encode(self) -> tuple[Tensor, Tensor]:
        return self.of_users(self.users), self.of_items(self.items)

    def scores(self, batch: PairBatch) -> Tensor:
        users = gather(self.users, batch.users)
        deep = self.through_tower(self.of_users(users), gather(self.of_items(self.items), batch.items))
        return pair_scores(users, self.items, torch.arange(len(users), device=users.device), batch.items) + deep

    def penalty(self, batch: PairBatch) -> Tensor:
        layers = self.of_users, self.of_items, *self.perceptron.layers
        return super().penalty(batch) + LAYER_DECAY * sum(layer.weight.square().sum() for layer in layers)

    @torch.no_grad()
    def vectors(self) -> tuple[Array, Array]:
        users, items = super().vectors()
        return np.hstack([to_numpy(self.users), users]), np.hstack([to_numpy(self.items), items])


def train_teacher(data: Dataset, config: PTGNNConfig, trainer: Trainer) -> Array:
    """A vector for each user, then for each item."""
    trainer = replace(trainer, prefix="teacher's ")
    return trainer.once((config.teacher, config.dim, config.teacher_l2), lambda: _train_teacher(data, config, trainer))


def _train_teacher(data: Dataset, config: PTGNNConfig, trainer: Trainer) -> Array:
    if config.teacher == "sgp":
        options = SGPConfig.parse({"dim": config.dim})
        current = FitPass(data, options, trainer)
        vectors = fine_tune(current, options, pretrain(current, options))
    else:
        settings = {"dim": config.dim, "l2": config.teacher_l2, "negatives": NEGATIVES}
        current = FitPass(data, EmbeddingConfig.parse(settings), trainer)
        learned = current.train("NCF", SharedNCF(current), LEARNING_RATE).vectors
        vectors = Embeddings(*(side[:, : config.dim] for side in learned))
    return np.vstack(vectors)
