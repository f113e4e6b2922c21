from typing import ClassVar, Literal

from pydantic import Field

from warmstart.models.base import Config

PAPER_GRID = {"learning_rate": (1e-2, 1e-3, 1e-4), "dim": (32, 64, 128), "l2": (1e-2, 1e-3, 1e-4, 1e-5)}
PAPER_DROPOUT = {"dropout": (0.3, 0.4, 0.5, 0.6, 0.7, 0.8)}
SEARCH_SPACE = {
    "learning_rate": (0.001, 0.003, 0.01, 0.03),
    "dim": (32, 64, 128),
    "l2": (1e-5, 1e-4, 3e-4, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3),
}


class EmbeddingConfig(Config):
    search_space: ClassVar = SEARCH_SPACE
    paper_grid: ClassVar = PAPER_GRID

    dim: int = Field(64, ge=1, le=4096)
    """Width of the vectors."""
    epochs: int = Field(200, ge=1)
    """Cap on the epochs of each training stage."""
    patience: int = Field(15, ge=0)
    """Epochs without a better validation NDCG before a stage stops; 0 skips validation and runs every epoch."""
    learning_rate: float = Field(0.01, gt=0)
    """Adam's step size."""
    l2: float = Field(0.15, ge=0)
    """Weight of the squared norms of the vectors in a batch."""
    negatives: int = Field(32, ge=1, le=1024)
    """Items drawn, per interaction, from those that its user lacks."""
    batch_size: int = Field(0, ge=0)
    """Interactions per step; 0 takes a sixteenth of them."""
    fold_in: Literal["calibrated", "mean"] = "calibrated"
    """How friends and history become a vector: weights chosen on validation newcomers, or plain means."""
