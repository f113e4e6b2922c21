"""What every step of the pipeline reads while it answers one batch of queries."""

from typing import NamedTuple

from warmstart.models.base import Model
from warmstart.models.catalogue_scorer import CatalogueScorer
from warmstart.models.similarity import ItemSimilarity
from warmstart.online.state import OnlineState, Snapshot


class View(NamedTuple):
    model: Model
    state: OnlineState
    """It is asked about people. The items and the settings are those of `now`."""
    now: Snapshot
    scorer: CatalogueScorer
    similarity: ItemSimilarity
    limits: bool
    """Whether the privacy limits apply."""
