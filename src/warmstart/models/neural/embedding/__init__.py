"""Models that learn a vector for each user and item share these options, this fold-in and this scoring."""

from warmstart.models.neural.embedding.config import DROPOUT_GRID, PAPER_GRID, SEARCH_SPACE, EmbeddingConfig
from warmstart.models.neural.embedding.fold_in import FoldIn
from warmstart.models.neural.embedding.model import EmbeddingModel

__all__ = ["DROPOUT_GRID", "PAPER_GRID", "SEARCH_SPACE", "EmbeddingConfig", "EmbeddingModel", "FoldIn"]
