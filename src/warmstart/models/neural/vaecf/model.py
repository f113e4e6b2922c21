from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field

from warmstart.arrays import Array, Arrays, Sparse, inverse, scale_rows
from warmstart.data.batch import QueryBatch
from warmstart.data.dataset import Dataset
from warmstart.models.base import Model
from warmstart.models.classic.profiles import RowConfig, lengths, profiles, ranked_last
from warmstart.models.neural.embedding.config import PAPER_GRID
from warmstart.models.options import Epochs, LearningRate, Patience, Width
from warmstart.training.run import Run

if TYPE_CHECKING:
    from warmstart.training.trainer import Trainer


class VAECFConfig(RowConfig):
    search_space: ClassVar = {
        "learning_rate": (0.001, 0.003, 0.01),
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
    """The trained layers, without the variances that only training needs."""

    entry: Array
    entry_bias: Array
    mean: Array
    mean_bias: Array
    expand: Array
    expand_bias: Array
    exit: Array
    exit_bias: Array

    def last_hidden(self, rows: Sparse) -> Array:
        # One product per query: a matrix product rounds differently for each batch size.
        hidden = np.tanh(scale_rows(rows, inverse(lengths(rows))) @ self.entry + self.entry_bias)
        result: Array = np.tanh(
            np.vecmat(np.vecmat(hidden, self.mean) + self.mean_bias, self.expand) + self.expand_bias
        )
        return result


class VAECF(Model):
    """A variational autoencoder of each user's items."""

    config_type = VAECFConfig
    needs_torch = True

    def __init__(self, coder: VAEWeights, data: Dataset, config: VAECFConfig) -> None:
        self.coder, self._config, self._untrained = coder, config, np.flatnonzero(data.popularity == 0)

    @classmethod
    def fit(cls, data: Dataset, config: VAECFConfig, run: Run) -> Self:
        from warmstart.training.course import passes

        for part, trainer in passes(data, run, config.epochs, config.patience):
            coder = _train(part, config, trainer)
        return cls(coder, data, config)

    def score(self, queries: QueryBatch) -> Array:
        return ranked_last(
            np.vecmat(self._last_hidden(queries), self.coder.exit) + self.coder.exit_bias, self._untrained
        )

    def _last_hidden(self, queries: QueryBatch) -> Array:
        return self.coder.last_hidden(profiles(queries, self._config.friend_weight))

    def to_arrays(self) -> Arrays:
        return self.coder._asdict()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], data: Dataset, config: VAECFConfig) -> Self:
        return cls(VAEWeights(**arrays), data, config)


def _train(data: Dataset, config: VAECFConfig, trainer: "Trainer") -> VAEWeights:
    from warmstart.models.neural.vaecf.network import RowSampler, VAECFNetwork
    from warmstart.training.validation import Scorer

    network = VAECFNetwork(data.interactions, config, trainer.run.rng("layers"))
    sampler = RowSampler(data.interactions, config)

    def scorer() -> Scorer:
        coder = network.coder()
        return Scorer.biased(VAECF(coder, data, config)._last_hidden, coder.exit.T, coder.exit_bias)

    trainer.train("training", network, sampler, config.learning_rate, scorer)
    return network.coder()
