"""The five backbones, as choices among a few parts."""

from typing import NamedTuple


class Backbone(NamedTuple):
    by_importance: bool = False
    """Neighbours are drawn by the squared norm of their column of the normalised adjacency, else uniformly."""
    most_neighbours: int | None = None
    normalised_sum: bool = False
    """GCN's aggregate, else a mean."""
    attention: bool = False
    implicit_links: bool = False
    weightless: bool = False


BACKBONES = {
    "graphsage": Backbone(),
    "gat": Backbone(most_neighbours=10, attention=True),
    "fastgcn": Backbone(by_importance=True, normalised_sum=True),
    "fbne": Backbone(by_importance=True, implicit_links=True),
    "lightgcn": Backbone(most_neighbours=10, normalised_sum=True, weightless=True),
}
