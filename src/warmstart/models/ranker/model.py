from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from warmstart.arrays import Array, Arrays, row_sizes
from warmstart.caching import cached_property
from warmstart.compute.threads import serial_blas
from warmstart.data.batch import Request, Shortlist
from warmstart.data.dataset import Dataset
from warmstart.models.live import ContentReason, ContentUse, LiveModel
from warmstart.models.ranker.answering import QueryScorer
from warmstart.models.ranker.cold_scorer import ColdScorer
from warmstart.models.ranker.config import RankerConfig
from warmstart.models.ranker.content.audience_map import AudienceMap
from warmstart.models.ranker.features.content import MAX_COMPARED
from warmstart.models.ranker.index.feature_index import Decompositions, FeatureIndex, IndexSettings
from warmstart.models.ranker.scorer import CandidateScorer
from warmstart.models.ranker.similar import content_cosines, similar_by_content
from warmstart.models.ranker.stated import StatedEvidence
from warmstart.models.ranker.stored import Stored
from warmstart.models.ranker.training.fit import train
from warmstart.models.ranker.training.plan import plan_training
from warmstart.online.live.query import LiveQuery
from warmstart.online.live.state import LiveState
from warmstart.training.progress import progress_bar
from warmstart.training.run import Run

SHIFT_SMOOTHING = 5
LIKE_COSINE, POPULAR_LIFT = 0.25, 1.1
"""A reason needs this cosine of content, or this lift among the people who share an attribute."""


@dataclass(frozen=True, eq=False)
class RankerState(Stored):
    settings: IndexSettings
    svds: Decompositions
    scorer: CandidateScorer
    audience_map: AudienceMap
    cold_scorer: ColdScorer


class Ranker(LiveModel):
    """Like-minded people and trends propose candidates, and a ranker trained by replaying the log orders them."""

    config_type = RankerConfig
    uses = ("friends", "history", "profile", "interests")
    social = True
    fits_on_cluster = True
    reads_content = applies_factors = True

    def __init__(self, data: Dataset, state: RankerState, config: RankerConfig) -> None:
        super().__init__(data)
        self.state, self._config = state, config

    @classmethod
    def fit(cls, data: Dataset, config: RankerConfig, run: Run) -> Self:
        with serial_blas():
            with progress_bar("ranker", 1, "step", run.progress) as advance:
                advance("reading the data")
                settings, source = plan_training(data, config, run)
            scorer, cold_scorer = (CandidateScorer(), ColdScorer()) if source is None else train(source, config, run)
            reads_audiences = source is not None and source.reads_audiences
            del source
            with progress_bar("ranker", 1, "step", run.progress) as advance:
                advance("decomposing all the data")
                svds = Decompositions.of(data, config.preset.dim, run.rng("signals"), reads_audiences)
                audience_map = AudienceMap.fit(settings.corpus, svds.plain.items, data.popularity)
        return cls(data, RankerState(settings, svds, scorer, audience_map, cold_scorer), config)

    def live_state(self) -> FeatureIndex:
        index = FeatureIndex(self.data, self.state.settings, self.state.svds, self.state.audience_map)
        if (attributes := self.data.user_attributes) is not None:
            users = np.flatnonzero(row_sizes(attributes.matrix)).astype(np.int32)
            index.set_profiles(users, [*map(attributes.labels_of, users.tolist())])
        return index

    def score_live(self, state: LiveState, query: LiveQuery, request: Request) -> Array | Shortlist:
        assert isinstance(state, FeatureIndex)
        shifts = None if "trends" in state.parts else self._single_item_log_lifts
        return QueryScorer(
            state, query, request, self.state.scorer, self.state.cold_scorer, self._config, shifts
        ).scores()

    def content_use(self, state: LiveState, query: LiveQuery) -> ContentUse:
        assert isinstance(state, FeatureIndex)
        if not (query.profile or query.interests or len(query.withheld.items)):
            return ContentUse()
        stated, is_linked = StatedEvidence(state, query), state.content.links_to_others(query.withheld.items)
        used = {"history": is_linked, "profile": stated.members, "interests": stated.interests}
        unknown = [each for each in query.interests if each not in stated.interests]
        return ContentUse([name for name, is_used in used.items() if is_used], unknown)

    def content_reasons(self, state: LiveState, query: LiveQuery, items: Array) -> list[ContentReason]:
        assert isinstance(state, FeatureIndex)
        stated, history = StatedEvidence(state, query), query.whole_history().items[-MAX_COMPARED:]
        cosines, reasons = content_cosines(state, items, history), []
        fits = stated.fits(items) if stated.interests else np.empty((0, len(items)))
        lifted = {each.shown: each.items[each.log_lifts + each.base > np.log(POPULAR_LIFT)] for each in stated.groups}
        for item, alike, shares in zip(items.tolist(), cosines.T, fits.T, strict=True):
            order = np.argsort(-alike, kind="stable")
            like = history[order[(alike[order] >= LIKE_COSINE) & (history[order] != item)]]
            interests = [each for each, share in zip(stated.interests, shares, strict=True) if share > 0.99]
            reasons.append(ContentReason(like, interests, [shown for shown, own in lifted.items() if item in own]))
        return reasons

    def similar_by_content(self, state: LiveState, item: int) -> Array | None:
        assert isinstance(state, FeatureIndex)
        return similar_by_content(state, item) if state.content.of_item.sizes[item] else None

    @cached_property
    def _single_item_log_lifts(self) -> Array:
        """Hidden users have two items or more, but someone who asks with one is as likely to be any user.

        This corrects that shift: it is the log of an item's share among all users over its share among the others.
        """
        data = self.data
        singles = np.bincount(
            data.interactions.indices[data.interactions.indptr[:-1][data.activity == 1]], minlength=len(data.items)
        )
        others = data.popularity - singles + 1
        shares, people = others / others.sum(), np.count_nonzero(data.activity > 1)
        ratios = (singles + people * shares + SHIFT_SMOOTHING) / ((singles.sum() + people) * shares + SHIFT_SMOOTHING)
        return np.append(np.log(ratios), 0).astype(np.float32)

    def to_arrays_without(self, users: Array, items: Array) -> Arrays:
        return replace(self.state, svds=self.state.svds.without(users, items)).to_arrays()

    def to_arrays(self) -> Arrays:
        return self.state.to_arrays()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], data: Dataset, config: RankerConfig) -> Self:
        return cls(data, RankerState.from_arrays(arrays), config)
