"""Models that read the live state, so that every event changes everybody's next answer."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from warmstart.arrays import NO_INDICES, Array, row
from warmstart.caching import cached_property
from warmstart.data.batch import QueryBatch, Request, Shortlist
from warmstart.data.dataset import Dataset
from warmstart.models.base import Model
from warmstart.online.live.query import Interest, LiveQuery
from warmstart.online.live.state import LiveState

DEFAULT_LIST_LENGTH = 100


class ContentUse(NamedTuple):
    basis: Sequence[str] = ()
    """These parts of the query count by what they say, and not by who has what."""
    unknown_interests: Sequence[Interest] = ()


class ContentReason(NamedTuple):
    like: Array = NO_INDICES
    """These items of the history have content like the item's, the most alike first."""
    interests: Sequence[Interest] = ()
    groups: Sequence[str] = ()


class LiveModel(Model):
    """It needs no proxies, since users and items that came after the fit are in the state like any others."""

    is_live = True

    def __init__(self, data: Dataset) -> None:
        self.data = data

    @abstractmethod
    def live_state(self) -> LiveState:
        """Build the state as of the fit."""

    @abstractmethod
    def score_live(self, state: LiveState, query: LiveQuery, request: Request) -> Array | Shortlist:
        """Score each of the state's items, or a few that may be listed. The query may have no evidence."""

    def content_use(self, state: LiveState, query: LiveQuery) -> ContentUse:
        return ContentUse()

    def content_reasons(self, state: LiveState, query: LiveQuery, items: Array) -> list[ContentReason]:
        return [ContentReason()] * len(items)

    def similar_by_content(self, state: LiveState, item: int) -> Array | None:
        """Return every item's similarity to this one, unless the model knows nothing of its content."""
        return None

    def score(self, queries: QueryBatch) -> Array:
        state, whole = self._as_fitted, Request(np.ones(len(self.data.items), bool), DEFAULT_LIST_LENGTH)
        scores = np.empty((len(queries), len(self.data.items)), np.float32)
        for number, request in enumerate(queries.requests or [whole] * len(queries)):
            named = row(queries.history, number)
            query = LiveQuery.of(state, int(queries.users[number]), queries.friends_of(number), named)
            found = self.score_live(state, query, request)
            scores[number] = found.spread(scores.shape[1]) if isinstance(found, Shortlist) else found
        return scores

    @cached_property
    def _as_fitted(self) -> LiveState:
        return self.live_state()

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_as_fitted"}
