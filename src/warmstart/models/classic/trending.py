from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from warmstart.arrays import Array
from warmstart.data.batch import Request
from warmstart.data.dataset import Dataset
from warmstart.models.base import Config
from warmstart.models.classic.memory_based import MemoryBasedModel
from warmstart.models.live import LiveModel
from warmstart.online.live.adjacency import SparseAccumulator
from warmstart.online.live.query import LiveQuery
from warmstart.online.live.state import LiveState


class TrendingConfig(Config):
    search_space: ClassVar[Mapping[str, Sequence[Any]]] = {
        "half_life": (0, 100, 300, 1000, 3000, 10_000, 30_000, 100_000)
    }

    half_life: int = Field(0, ge=0, le=10**12)
    """A like counts half after so many others. At 0 it is learned from the log."""


class Trending(MemoryBasedModel, LiveModel):
    """The items that the most people have taken lately; the same list for everyone."""

    config_type: ClassVar[type[Config]] = TrendingConfig
    uses: ClassVar[tuple[str, ...]] = ()

    def __init__(self, data: Dataset, config: TrendingConfig) -> None:
        MemoryBasedModel.__init__(self, data, config)
        LiveModel.__init__(self, data)

    def live_state(self) -> LiveState:
        return LiveState(self.data, self._config.half_life or None)

    def score_live(self, state: LiveState, query: LiveQuery, request: Request) -> Array:
        return state.trending


def with_trend(votes: SparseAccumulator, channel: int, state: LiveState, query: LiveQuery, weight: float) -> Array:
    """Add the trend to one channel of the votes, each over its highest. The person's own items have no votes."""
    votes.clear(query.history.items[: 0 if len(query.own.items) else None])
    if not (highest := votes.channel(channel).max(initial=0)):
        return state.trending
    scores: Array = state.trending * np.float32(weight / state.trending.max())
    scores[votes.columns] += votes.channel(channel) / highest
    return scores
