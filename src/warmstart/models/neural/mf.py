"""Matrix factorisation with biases: s_ui = p_u . q_i + b_i + b_u + b (Rendle et al., UAI 2009 and RecSys 2020).

It never trains on friendships; friends reach it only through fold-in.
"""

from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import model_validator

from warmstart.models.neural.embedding import EmbeddingConfig, EmbeddingModel, FoldIn

if TYPE_CHECKING:
    from warmstart.models.neural.embedding.fitting import FitPass

# BPR averages over the negatives where BCE sums, so the same penalty would swamp it.
BPR_L2 = 0.01
# Adagrad's epochs are short and each gains little, so it gets more of them.
ADAGRAD_DEFAULTS = {"loss": "bpr", "optimiser": "adagrad", "l2": 0.007, "epochs": 800, "patience": 80}
ADAGRAD_VALIDATES_EVERY = 5


class MFConfig(EmbeddingConfig):
    loss: Literal["bce", "bpr"] = "bce"
    """Binary cross-entropy, or Bayesian personalised ranking, which has defaults of its own."""
    optimiser: Literal["adam", "adagrad"] = "adam"
    """`adagrad`, for BPR alone, is compiled for the CPU. It multiplies `learning_rate` by 250, and has no batches."""

    @model_validator(mode="before")
    @classmethod
    def _match_defaults_to_loss(cls, options: dict[str, Any]) -> dict[str, Any]:
        is_bpr = options.get("loss") == "bpr"
        if options.get("optimiser", "adagrad" if is_bpr else "adam") == "adagrad":
            return ADAGRAD_DEFAULTS | options
        return {"l2": BPR_L2, **options} if is_bpr else options

    @model_validator(mode="after")
    def _check_optimiser(self) -> Self:
        if self.optimiser == "adagrad" and self.loss != "bpr":
            raise ValueError("optimiser=adagrad needs loss=bpr")
        return self


class MatrixFactorisation(EmbeddingModel):
    """Matrix factorisation, trained with BCE or BPR."""

    config_type = MFConfig

    @staticmethod
    def learn(fit: "FitPass", config: MFConfig) -> FoldIn:
        from warmstart.training.adagrad import BPRLearner
        from warmstart.training.factors import BiasedFactors

        if config.optimiser == "adagrad":
            start = fit.random_vectors(config.dim, 0.01)
            learner = BPRLearner(fit.data.interactions, *start, config.learning_rate, config.l2, config.negatives)
            return fit.run_stage("training", learner, learner, ADAGRAD_VALIDATES_EVERY)
        network = BiasedFactors(*fit.random_vectors(config.dim, 0.01), config.loss, config.l2)
        return fit.train("training", network, config.learning_rate)
