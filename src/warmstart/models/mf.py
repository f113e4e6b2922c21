"""Matrix factorisation with an item bias: s_ui = p_u . q_i + b_i (Rendle et al., UAI 2009 for the BPR loss).

It never trains on friendships; friends reach it only through fold-in.
"""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import model_validator

from warmstart.arrays import Array, Arrays
from warmstart.data.batch import QueryBatch
from warmstart.data.dataset import Dataset
from warmstart.models.base import Model
from warmstart.models.embedding.config import EmbeddingConfig
from warmstart.models.embedding.fold_in import FoldIn, Vectors
from warmstart.models.embedding.space import Space
from warmstart.training.run import Run

# BPR averages over the negatives where BCE sums, so the same penalty would swamp it.
BPR_L2 = 0.01


class MFConfig(EmbeddingConfig):
    loss: Literal["bce", "bpr"] = "bce"
    """Binary cross-entropy, or Bayesian personalised ranking (whose l2 defaults to 0.01)."""

    @model_validator(mode="before")
    @classmethod
    def _match_l2_to_loss(cls, options: dict[str, Any]) -> dict[str, Any]:
        return {"l2": BPR_L2, **options} if options.get("loss") == "bpr" else options


class MatrixFactorisation(Model):
    """Matrix factorisation, trained with BCE or BPR."""

    config_type = MFConfig

    def __init__(self, space: Space) -> None:
        self.space = space

    @classmethod
    def fit(cls, data: Dataset, config: MFConfig, run: Run) -> Self:
        from warmstart.models.embedding.fitting import Pass, fit_embeddings
        from warmstart.training.factors import BiasedFactors

        def learn(current: Pass) -> tuple[Vectors, None]:
            network = BiasedFactors(*current.random_vectors(config.dim, 0.01, "start"), config.loss, config.l2)
            return current.train("training", network, config.learning_rate), None

        vectors, _, weights = fit_embeddings(data, config, run, learn)
        return cls(FoldIn(data, vectors).space(weights))

    def score(self, queries: QueryBatch) -> Array:
        return self.space.score(queries)

    def to_arrays(self) -> Arrays:
        return self.space.to_arrays()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], data: Dataset, config: MFConfig) -> Self:
        return cls(Space.from_arrays(arrays))
