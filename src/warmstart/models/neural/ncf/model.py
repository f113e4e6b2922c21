from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from warmstart.models.neural.embedding import PAPER_GRID, SEARCH_SPACE, EmbeddingConfig, EmbeddingModel, FoldIn
from warmstart.models.options import L2, Dropout, LearningRate, Negatives

if TYPE_CHECKING:
    from warmstart.models.neural.embedding.fitting import FitPass


class NCFConfig(EmbeddingConfig):
    search_space: ClassVar = SEARCH_SPACE | {
        "pretrain_learning_rate": SEARCH_SPACE["learning_rate"],
        "dropout": (0.0, 0.1, 0.3, 0.5),
    }
    paper_grid: ClassVar = {name.replace("learning", "pretrain_learning"): each for name, each in PAPER_GRID.items()}

    l2: L2 = 0.01
    negatives: Negatives = 4
    layers: int = Field(3, ge=1, le=8)
    """Hidden layers of the perceptron. The first has `dim` units, and each later one half as many."""
    dropout: Dropout = 0.0
    learning_rate: LearningRate = 0.002
    pretrain_learning_rate: float = Field(0.01, gt=0)
    """Adam's step size for each branch alone; `learning_rate` is for the two together."""


class NCF(EmbeddingModel):
    """Neural collaborative filtering: a weighted dot product joined with a perceptron."""

    config_type = NCFConfig
    validation_size = 1 / 3

    @staticmethod
    def learn(fit: "FitPass", config: NCFConfig) -> FoldIn:
        from warmstart.models.neural.ncf.network import GMFBranch, MLPBranch, NeuMF

        gmf, mlp = GMFBranch(fit), MLPBranch(fit, config.layers, config.dropout)
        fit.train("product branch", gmf, config.pretrain_learning_rate)
        fit.train("perceptron branch", mlp, config.pretrain_learning_rate)
        return fit.train("joined", NeuMF(gmf, mlp), config.learning_rate)
