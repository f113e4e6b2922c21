"""The course of a fit: validate on part of the data, then train again on all of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from warmstart.arrays import Array, Sparse
from warmstart.data.dataset import Dataset
from warmstart.errors import warn
from warmstart.models.embedding.config import EmbeddingConfig
from warmstart.models.embedding.fold_in import FoldIn, Vectors, Weights
from warmstart.training.factors import Factors
from warmstart.training.run import Run
from warmstart.training.sampling import PairSampler
from warmstart.training.trainer import Trainer, check_device
from warmstart.training.validation import FEWEST_USERS, Scorer, Validation

UNVALIDATED_EPOCHS = 50

Extra = TypeVar("Extra")


@dataclass(frozen=True)
class Pass:
    """One run through a model's stages, on the training part of the data or on all of it."""

    data: Dataset
    config: EmbeddingConfig
    trainer: Trainer

    def rng(self, purpose: str) -> np.random.Generator:
        return self.trainer.run.rng(purpose)

    def random_vectors(self, width: int, spread: float, purpose: str) -> Vectors:
        def draw(count: int, side: str) -> Array:
            return spread * self.rng(f"{purpose} {side}").standard_normal((count, width), np.float32)

        return Vectors(draw(len(self.data.users), "users"), draw(len(self.data.items), "items"))

    def train(self, stage: str, network: Factors, learning_rate: float) -> Vectors:
        def scorer() -> Scorer:
            return FoldIn(self.data, Vectors(*network.vectors())).space(_initial_weights(self.config)).score_quickly

        sampler = PairSampler(self.data.interactions, self.config.negatives, self.config.batch_size)
        self.trainer.train(stage, network, sampler, learning_rate, scorer)
        return Vectors(*network.vectors())


def fit_embeddings(
    data: Dataset,
    config: EmbeddingConfig,
    run: Run,
    learn: Callable[[Pass], tuple[Vectors, Extra]],
    already_learned: Sparse | None = None,
) -> tuple[Vectors, Extra, Weights | None]:
    """Return what `learn` makes of all the data, and the fold-in weights.

    Pairs in `already_learned` have shaped the starting vectors, and so cannot validate them.
    """
    check_device(run.device)
    weights = _initial_weights(config)
    validation = Validation.carve(data, run.rng("validation"), already_learned) if config.patience else None
    if validation is not None:
        trainer = Trainer(run, config.epochs, config.patience, validation)
        vectors = learn(Pass(validation.train, config, trainer))[0]
        if (last := run.reports[-1]).validation_ndcg is not None and last.validation_ndcg < validation.popularity_ndcg:
            warn(f"this model does worse than popularity ({last}). Try other options, or --model popularity.")
        if weights is not None:
            weights = FoldIn(validation.train, vectors).calibrate(validation)
        trainer = trainer.replay()
    elif config.patience:
        trainer = Trainer(run, min(config.epochs, UNVALIDATED_EPOCHS))
        lack = "two items or more" if already_learned is None else "items that the pre-trained stage has not seen"
        warn(
            f"under {FEWEST_USERS} users have {lack}, which is too few to validate on, so each stage runs "
            f"{trainer.epochs} epochs. To choose that number yourself, set patience=0 and epochs."
        )
    else:
        trainer = Trainer(run, config.epochs)
    return *learn(Pass(data, config, trainer)), weights


def _initial_weights(config: EmbeddingConfig) -> Weights | None:
    return Weights() if config.fold_in == "calibrated" else None
