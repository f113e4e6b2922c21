"""Fitting vectors on the shared trainer, and choosing their fold-in weights."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch

from warmstart.arrays import Array, Sparse
from warmstart.data.dataset import Dataset
from warmstart.models.neural.embedding.config import EmbeddingConfig
from warmstart.models.neural.embedding.fold_in import Embeddings, FoldIn, FoldInWeights
from warmstart.models.neural.embedding.tower_network import TowerFactors
from warmstart.training.course import passes
from warmstart.training.factors import Factors
from warmstart.training.learners import AdamLearner, Learner, Sampler
from warmstart.training.run import Run
from warmstart.training.sampling import PairSampler
from warmstart.training.trainer import Trainer
from warmstart.training.validation import Scorer

# Scoring through a tower takes longer than an epoch of training.
TOWER_VALIDATES_EVERY = 5

Extra = TypeVar("Extra")


@dataclass(frozen=True)
class FitPass:
    """One run through a model's stages, on the training part of the data or on all of it."""

    data: Dataset
    config: EmbeddingConfig
    trainer: Trainer

    @property
    def device(self) -> torch.device:
        return self.trainer.device

    def rng(self, purpose: str) -> np.random.Generator:
        return self.trainer.run.rng(purpose)

    def random_vectors(self, width: int, spread: float, purpose: str = "start") -> Embeddings:
        def draw(count: int, side: str) -> Array:
            return spread * self.rng(f"{purpose} {side}").standard_normal((count, width), np.float32)

        return Embeddings(draw(len(self.data.users), "users"), draw(len(self.data.items), "items"))

    def pairs(self) -> PairSampler:
        return PairSampler(self.data.interactions, self.config.negatives, self.config.batch_size)

    def train(self, stage: str, network: Factors, learning_rate: float, sampler: Sampler | None = None) -> FoldIn:
        def learned() -> FoldIn:
            tower = network.tower() if isinstance(network, TowerFactors) else None
            return FoldIn(self.data, Embeddings(*network.vectors()), tower)

        every = TOWER_VALIDATES_EVERY if isinstance(network, TowerFactors) else 1
        return self.teach(
            stage, AdamLearner(network, sampler or self.pairs(), learning_rate, self.device), learned, every
        )

    def teach(self, stage: str, learner: Learner, learned: Callable[[], FoldIn], validate_every: int = 1) -> FoldIn:
        def scorer() -> Scorer:
            return learned().space(_initial_weights(self.config)).scorer()

        self.trainer.teach(self.trainer.gauge(scorer, validate_every), stage, learner)
        return learned()


def fit_embeddings(
    data: Dataset,
    config: EmbeddingConfig,
    run: Run,
    learn: Callable[[FitPass], tuple[FoldIn, Extra]],
    already_learned: Sparse | None = None,
    validation_size: float = 1.0,
) -> tuple[FoldIn, Extra, FoldInWeights | None]:
    """Return what `learn` makes of all the data, and the fold-in weights."""
    weights = _initial_weights(config)
    for part, trainer in passes(data, run, config.epochs, config.patience, already_learned, validation_size):
        fold_in, extra = learn(FitPass(part, config, trainer))
        if weights is not None and trainer.validation is not None:
            weights = fold_in.calibrate(trainer.validation)
    return fold_in, extra, weights


def _initial_weights(config: EmbeddingConfig) -> FoldInWeights | None:
    return FoldInWeights() if config.fold_in == "calibrated" else None
