from typing import ClassVar, Literal

from pydantic import Field

from warmstart.models.base import Config
from warmstart.models.options import L2, Epochs, LearningRate, Negatives, Patience, Width

# These are the grids of the SGP paper, which tunes its baselines over them too.
PAPER_GRID = {"learning_rate": (1e-2, 1e-3, 1e-4), "dim": (32, 64, 128), "l2": (1e-2, 1e-3, 1e-4, 1e-5)}
DROPOUTS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8)
NODE_DROPOUT_GRID = PAPER_GRID | {"node_dropout": DROPOUTS}
SEARCH_SPACE = {
    "l2": (1e-5, 1e-4, 3e-4, 0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.3, 1.0),
    "learning_rate": (0.0003, 0.001, 0.003, 0.01, 0.03, 0.1),
    "dim": (32, 64, 128),
    "negatives": (1, 4, 16, 32, 64),
}
NODE_DROPOUT_SPACE = SEARCH_SPACE | {"node_dropout": (0.0, 0.1, 0.3, 0.5)}


class EmbeddingConfig(Config):
    search_space: ClassVar = SEARCH_SPACE
    paper_grid: ClassVar = PAPER_GRID

    dim: Width = 64
    epochs: Epochs = 200
    patience: Patience = 15
    learning_rate: LearningRate = 0.01
    l2: L2 = 0.15
    negatives: Negatives = 32
    batch_size: int = Field(0, ge=0)
    """Interactions per step; 0 takes a sixteenth of them."""
    fold_in: Literal["calibrated", "mean"] = "calibrated"
    """How friends and history become a vector: weights chosen on validation newcomers, or plain means."""
