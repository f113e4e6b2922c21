"""Models that learn a vector for each user and item share these options, this fold-in and this scoring."""

from warmstart.models.neural.embedding.config import (
    NODE_DROPOUT_GRID,
    NODE_DROPOUT_SPACE,
    PAPER_GRID,
    SEARCH_SPACE,
    EmbeddingConfig,
)
from warmstart.models.neural.embedding.fold_in import FoldIn
from warmstart.models.neural.embedding.model import EmbeddingModel

__all__ = [
    "NODE_DROPOUT_GRID",
    "NODE_DROPOUT_SPACE",
    "PAPER_GRID",
    "SEARCH_SPACE",
    "EmbeddingConfig",
    "EmbeddingModel",
    "FoldIn",
]
