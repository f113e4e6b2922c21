"""Train embeddings with the shared trainer, and choose their fold-in weights."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from warmstart.arrays import Array, Sparse
from warmstart.data.dataset import Dataset
from warmstart.models.neural.embedding.config import EmbeddingConfig
from warmstart.models.neural.embedding.fold_in import Embeddings, FoldIn, FoldInWeights
from warmstart.models.neural.embedding.tower_network import TowerFactors
from warmstart.training.adagrad import BPRLearner
from warmstart.training.factors import Factors
from warmstart.training.learners import AdamLearner, Learner, Sampler
from warmstart.training.passes import fit_passes
from warmstart.training.run import Run
from warmstart.training.sampling import PairSampler
from warmstart.training.trainer import Trainer
from warmstart.training.validation import ValidationScorer

# Scoring through a tower takes longer than an epoch of training.
TOWER_VALIDATES_EVERY = 5


@dataclass(frozen=True)
class FitPass:
    """A pass runs a model's stages once, either on the training split or, to refit, on all the data."""

    data: Dataset
    config: EmbeddingConfig
    trainer: Trainer

    @property
    def device(self) -> torch.device:
        return self.trainer.device

    def rng(self, purpose: str) -> np.random.Generator:
        return self.trainer.run.rng(purpose)

    def random_vectors(self, width: int, std: float, purpose: str = "start") -> Embeddings:
        def draw(count: int, side: str) -> Array:
            return std * self.rng(f"{purpose} {side}").standard_normal((count, width), np.float32)

        return Embeddings(draw(len(self.data.users), "users"), draw(len(self.data.items), "items"))

    def pair_sampler(self) -> PairSampler:
        return PairSampler(self.data.interactions, self.config.negatives, self.config.batch_size)

    def train(self, stage: str, network: Factors, learning_rate: float, sampler: Sampler | None = None) -> FoldIn:
        every = TOWER_VALIDATES_EVERY if isinstance(network, TowerFactors) else 1
        learner = AdamLearner(network, sampler or self.pair_sampler(), learning_rate, self.device)
        return self.run_stage(stage, learner, network, every)

    def run_stage(self, stage: str, learner: Learner, model: Factors | BPRLearner, validate_every: int) -> FoldIn:
        def learned() -> FoldIn:
            tower = model.tower() if isinstance(model, TowerFactors) else None
            return FoldIn(self.data, Embeddings(*model.vectors()), tower)

        def scorer() -> ValidationScorer:
            return learned().space(_initial_weights(self.config)).scorer()

        self.trainer.train_learner(self.trainer.metric(scorer, validate_every), stage, learner)
        return learned()


def fit_embeddings(
    data: Dataset,
    config: EmbeddingConfig,
    run: Run,
    learn: Callable[[FitPass], FoldIn],
    already_learned: Sparse | None = None,
    validation_size: float = 1.0,
) -> tuple[FoldIn, FoldInWeights | None]:
    """Return the result of the last pass, on all the data, and the fold-in weights that validation chose."""
    weights = _initial_weights(config)
    for part, trainer in fit_passes(data, run, config.epochs, config.patience, already_learned, validation_size):
        fold_in = learn(FitPass(part, config, trainer))
        if weights is not None and trainer.validation is not None:
            weights = fold_in.calibrate(trainer.validation)
    return fold_in, weights


def _initial_weights(config: EmbeddingConfig) -> FoldInWeights | None:
    return FoldInWeights() if config.fold_in == "calibrated" else None
