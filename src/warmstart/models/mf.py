"""Matrix factorisation with an item bias: s_ui = p_u . q_i + b_i (Rendle et al., UAI 2009 for the BPR loss).

It never trains on friendships; friends reach it only through fold-in.
"""

from typing import TYPE_CHECKING, Any, Literal

from pydantic import model_validator

from warmstart.models.embedding.config import EmbeddingConfig
from warmstart.models.embedding.fold_in import FoldIn
from warmstart.models.embedding.model import EmbeddingModel

if TYPE_CHECKING:
    from warmstart.models.embedding.fitting import Pass

# BPR averages over the negatives where BCE sums, so the same penalty would swamp it.
BPR_L2 = 0.01


class MFConfig(EmbeddingConfig):
    loss: Literal["bce", "bpr"] = "bce"
    """Binary cross-entropy, or Bayesian personalised ranking (whose l2 defaults to 0.01)."""

    @model_validator(mode="before")
    @classmethod
    def _match_l2_to_loss(cls, options: dict[str, Any]) -> dict[str, Any]:
        return {"l2": BPR_L2, **options} if options.get("loss") == "bpr" else options


class MatrixFactorisation(EmbeddingModel):
    """Matrix factorisation, trained with BCE or BPR."""

    config_type = MFConfig

    @staticmethod
    def learn(current: "Pass", config: MFConfig) -> FoldIn:
        from warmstart.training.factors import BiasedFactors

        network = BiasedFactors(*current.random_vectors(config.dim, 0.01), config.loss, config.l2)
        return current.train("training", network, config.learning_rate)
