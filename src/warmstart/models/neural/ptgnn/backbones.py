"""Each of the five backbones is a choice of how neighbours are sampled and aggregated."""

from typing import NamedTuple


class Backbone(NamedTuple):
    by_importance: bool = False
    """Neighbours are drawn by the squared norm of their column of the normalised adjacency, and not uniformly."""
    max_neighbours: int | None = None
    normalised_sum: bool = False
    """Neighbours are aggregated by GCN's normalised sum, and not by their mean."""
    attention: bool = False
    implicit_links: bool = False
    weightless: bool = False


BACKBONES = {
    "graphsage": Backbone(),
    "gat": Backbone(max_neighbours=10, attention=True),
    "fastgcn": Backbone(by_importance=True, normalised_sum=True),
    "fbne": Backbone(by_importance=True, implicit_links=True),
    "lightgcn": Backbone(max_neighbours=10, normalised_sum=True, weightless=True),
}
