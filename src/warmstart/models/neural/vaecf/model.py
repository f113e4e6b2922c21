from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field

from warmstart.arrays import Array, Arrays, Sparse, inverse, scale_rows
from warmstart.data.batch import QueryBatch
from warmstart.data.dataset import Dataset
from warmstart.models.base import Model
from warmstart.models.classic.profiles import ProfileConfig, profiles, ranked_last, row_norms
from warmstart.models.neural.embedding.config import PAPER_GRID
from warmstart.models.options import Epochs, LearningRate, Patience, Width
from warmstart.training.run import Run

if TYPE_CHECKING:
    from warmstart.training.trainer import Trainer

# These are the keys in a model file of the fields of `VAEWeights`.
_KEYS = "entry", "entry_bias", "mean", "mean_bias", "expand", "expand_bias", "exit", "exit_bias"


class VAECFConfig(ProfileConfig):
    search_space: ClassVar = {
        "learning_rate": (0.0003, 0.001, 0.003, 0.01, 0.03),
        "dim": (32, 64, 200),
        "hidden": (100, 200, 600),
        "beta": (0.05, 0.2, 0.5, 1.0),
    }
    paper_grid: ClassVar = {name: PAPER_GRID[name] for name in ("learning_rate", "dim")}

    dim: Width = 64
    hidden: int = Field(200, ge=1, le=4096)
    """Units in the hidden layer on each side."""
    epochs: Epochs = 200
    patience: Patience = 15
    learning_rate: LearningRate = 0.003
    dropout: float = Field(0.5, ge=0, lt=1)
    """Share of a row's items that are hidden from the encoder in training."""
    beta: float = Field(0.2, ge=0)
    """Final weight of the KL term."""
    anneal_epochs: int = Field(20, ge=1)
    """Epochs over which that weight rises from zero."""
    batch_size: int = Field(0, ge=0)
    """Users per step; 0 takes a sixteenth of them, or fewer where the catalogue is large."""


class VAEWeights(NamedTuple):
    """These are the trained layers, without that of the variances, which only training needs."""

    encoder: Array
    encoder_bias: Array
    mean: Array
    mean_bias: Array
    decoder: Array
    decoder_bias: Array
    output: Array
    output_bias: Array

    def last_hidden(self, rows: Sparse) -> Array:
        # Each query has its own products, because a matrix product rounds differently for each batch size.
        hidden = np.tanh(scale_rows(rows, inverse(row_norms(rows))) @ self.encoder + self.encoder_bias)
        latent = np.vecmat(hidden, self.mean) + self.mean_bias
        result: Array = np.tanh(np.vecmat(latent, self.decoder) + self.decoder_bias)
        return result


class VAECF(Model):
    """A variational autoencoder of each user's items."""

    config_type = VAECFConfig
    needs_torch = True

    def __init__(self, weights: VAEWeights, data: Dataset, config: VAECFConfig) -> None:
        self.weights, self._config, self._untrained = weights, config, np.flatnonzero(data.popularity == 0)

    @classmethod
    def fit(cls, data: Dataset, config: VAECFConfig, run: Run) -> Self:
        from warmstart.training.passes import fit_passes

        for part, trainer in fit_passes(data, run, config.epochs, config.patience):
            weights = _train(part, config, trainer)
        return cls(weights, data, config)

    def score(self, queries: QueryBatch) -> Array:
        logits = np.vecmat(self.encode(queries), self.weights.output) + self.weights.output_bias
        return ranked_last(logits, self._untrained)

    def encode(self, queries: QueryBatch) -> Array:
        return self.weights.last_hidden(profiles(queries, self._config.friend_weight))

    def to_arrays(self) -> Arrays:
        return dict(zip(_KEYS, self.weights, strict=True))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], data: Dataset, config: VAECFConfig) -> Self:
        return cls(VAEWeights(*(arrays[key] for key in _KEYS)), data, config)


def _train(data: Dataset, config: VAECFConfig, trainer: "Trainer") -> VAEWeights:
    from warmstart.models.neural.vaecf.network import RowSampler, VAECFNetwork
    from warmstart.training.validation import ValidationScorer

    options = config.model_dump(include={"hidden", "dim", "dropout", "beta", "anneal_epochs"})
    network = VAECFNetwork(data.interactions, trainer.run.rng("layers"), **options)

    def scorer() -> ValidationScorer:
        weights = VAEWeights(*network.arrays())
        return ValidationScorer.biased(VAECF(weights, data, config).encode, weights.output.T, weights.output_bias)

    trainer.train(
        trainer.metric(scorer),
        "training",
        network,
        RowSampler(data.interactions, config.batch_size),
        config.learning_rate,
    )
    return VAEWeights(*network.arrays())
