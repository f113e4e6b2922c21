"""NCF, in its NeuMF form (He et al., WWW 2017): s = h . (p * q ; MLP(p2 ; q2)) + b, trained with BCE.

Each branch has its own tables and is pre-trained alone. They are then joined with their output weights halved, and
trained together.
"""

from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from warmstart.models.embedding.config import SEARCH_SPACE, EmbeddingConfig
from warmstart.models.embedding.fold_in import FoldIn
from warmstart.models.embedding.model import EmbeddingModel
from warmstart.models.options import L2, Dropout, Negatives

if TYPE_CHECKING:
    from warmstart.models.embedding.fitting import Pass


class NCFConfig(EmbeddingConfig):
    search_space: ClassVar = SEARCH_SPACE | {"negatives": (4, 8, 16), "dropout": (0.0, 0.1, 0.3)}

    l2: L2 = 0.01
    negatives: Negatives = 4
    layers: int = Field(3, ge=1, le=8)
    """Hidden layers of the perceptron. The first has `dim` units, and each later one half as many."""
    dropout: Dropout = 0.0
    joint_learning_rate: float = Field(0.002, gt=0)
    """Adam's step size once the branches are joined; `learning_rate` is for pre-training them."""


class NCF(EmbeddingModel):
    """Neural collaborative filtering: a weighted dot product joined with a perceptron."""

    config_type = NCFConfig
    validation_size = 1 / 3

    @staticmethod
    def learn(current: "Pass", config: NCFConfig) -> FoldIn:
        from warmstart.models.networks.ncf import Joined, PerceptronBranch, ProductBranch

        product, perceptron = ProductBranch(current, config), PerceptronBranch(current, config)
        current.train("product branch", product, config.learning_rate)
        current.train("perceptron branch", perceptron, config.learning_rate)
        return current.train("joined", Joined(product, perceptron), config.joint_learning_rate)
