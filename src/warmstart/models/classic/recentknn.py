from typing import ClassVar

import numpy as np
from pydantic import Field

from warmstart.arrays import Array
from warmstart.data.batch import Request
from warmstart.models.classic.markov import MarkovConfig
from warmstart.models.classic.trending import Trending, with_trend
from warmstart.online.live.query import LiveQuery
from warmstart.online.live.state import LiveState

MOST_PER_ROW = 1000
OLD_VOTE = 0.01
"""An undated item, or a very old one, keeps this share of a vote."""


class RecentKNNConfig(MarkovConfig):
    search_space: ClassVar = {**MarkovConfig.search_space, "neighbours": (30, 100, 300), "vote_life": (1, 2, 8, 32)}

    neighbours: int = Field(100, ge=1)
    """How many users of like history vote, beside the friends."""
    vote_life: float = Field(2.0, ge=0.1, le=1000)
    """A neighbour's item counts half after so many of the trend's half-lives."""


class RecentKNN(Trending):
    """What the friends and the users of like history have taken lately, plus what is trending."""

    config_type = RecentKNNConfig
    uses = ("friends", "history")
    social = True

    def score_live(self, state: LiveState, query: LiveQuery, request: Request) -> Array:
        items, config = query.history.items, self._config
        rarity = (state.popularity[items, None] + np.float32(1)) ** -0.5
        shared = state.likes.by_item.scatter_add(items, rarity.astype(np.float32), MOST_PER_ROW)
        cosines = shared.channel(0) * (state.activity[shared.columns] + 1) ** -0.5 * (shared.columns != query.user)
        best = np.argsort(-cosines, kind="stable")[: config.neighbours]
        users = np.append(shared.columns[best], query.friends)
        weights = np.append(cosines[best] / (cosines.max(initial=0) + 1e-9), np.ones(len(query.friends)))
        weights *= (state.activity[users] + 1) ** -0.5
        decay = state.trend.decay((config.vote_life,))
        decay = decay._replace(table=decay.table + np.float32(OLD_VOTE))
        votes = state.likes.by_user.scatter_add(users, weights[:, None].astype(np.float32), MOST_PER_ROW, decay=decay)
        return with_trend(votes, 0, state, query, config.trend_weight)
