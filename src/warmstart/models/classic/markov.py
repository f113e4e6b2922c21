from typing import ClassVar

from pydantic import Field

from warmstart.arrays import Array
from warmstart.data.batch import Request
from warmstart.models.classic.trending import Trending, TrendingConfig, with_trend
from warmstart.online.live.query import LiveQuery
from warmstart.online.live.state import LiveState
from warmstart.online.live.transitions import CHANNELS, transitions


class MarkovConfig(TrendingConfig):
    search_space: ClassVar = {**TrendingConfig.search_space, "trend_weight": (0.01, 0.1, 0.3, 1, 3)}

    trend_weight: float = Field(1.0, gt=0, le=1000)
    """The weight of the top trending item, where that of the top item from the query is 1."""


class Markov(Trending):
    """What people have lately taken after the latest items of the history, plus what is trending."""

    config_type = MarkovConfig
    uses = ("history",)

    def score_live(self, state: LiveState, query: LiveQuery, request: Request) -> Array:
        channel = CHANNELS.index("after_lately" if state.trend.size > state.undated_count else "after")
        return with_trend(transitions(state, query), channel, state, query, self._config.trend_weight)
