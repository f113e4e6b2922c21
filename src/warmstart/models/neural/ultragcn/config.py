from typing import ClassVar

from pydantic import Field

from warmstart.models.neural.embedding import NODE_DROPOUT_GRID, NODE_DROPOUT_SPACE, EmbeddingConfig
from warmstart.models.options import Negatives, Neighbours, NodeDropout


class UltraGCNConfig(EmbeddingConfig):
    search_space: ClassVar = NODE_DROPOUT_SPACE | {
        "negative_weight": (3, 10, 30, 100, 300),
        "item_weight": (5e-4, 0.03, 0.3, 1.0, 3.0, 10.0),
    }
    paper_grid: ClassVar = NODE_DROPOUT_GRID

    l2: float = Field(1e-3, ge=0)
    """Weight of half the squared norms of both whole tables, beside a batch's summed loss."""
    negatives: Negatives = 64
    negative_weight: float = Field(30.0, gt=0)
    """Weight of the mean loss of a pair's negatives."""
    base_weight: float = Field(1e-8, ge=0)
    """Added to every pair's weight from the degrees: in the authors' code w1 and w3, with w2 = w4 = 1."""
    item_weight: float = Field(5e-4, ge=0)
    """Weight of the loss that draws a user to the neighbours of their items: lambda in the authors' code."""
    neighbours: Neighbours = 10
    node_dropout: NodeDropout = 0.0
