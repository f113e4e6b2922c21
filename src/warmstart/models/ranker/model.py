from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from warmstart.arrays import Array, Arrays
from warmstart.caching import cached_property
from warmstart.data.batch import Request
from warmstart.data.dataset import Dataset
from warmstart.models.live import LiveModel
from warmstart.models.ranker.candidates.generation import generate_candidates
from warmstart.models.ranker.candidates.user_knn import NeighbourScores
from warmstart.models.ranker.config import RankerConfig
from warmstart.models.ranker.features.all_parts import compute_features
from warmstart.models.ranker.features.feedback import DislikePenalty
from warmstart.models.ranker.features.taste import content_log_lift
from warmstart.models.ranker.index.feature_index import GAINS, Decompositions, FeatureIndex, IndexSettings
from warmstart.models.ranker.scorer import CandidateScorer
from warmstart.models.ranker.stored import Stored
from warmstart.models.ranker.training.fit import train
from warmstart.models.ranker.training.plan import plan_training
from warmstart.models.ranker.vectors import union
from warmstart.online.live.query import LiveQuery
from warmstart.online.live.state import LiveState
from warmstart.online.support import MIN_COOCCURRENCE
from warmstart.training.run import Run

UNSCORED = -100.0
CALIBRATION_ITEMS, SHIFT_SMOOTHING = 12, 5
# Noise of this size orders the cold items whose words are the same, since their IDs must not.
JITTER = 0.01


@dataclass(frozen=True, eq=False)
class RankerState(Stored):
    settings: IndexSettings
    svds: Decompositions
    scorer: CandidateScorer


class Ranker(LiveModel):
    """Like-minded people and trends propose candidates, and a ranker trained by replaying the log orders them."""

    config_type = RankerConfig
    uses = ("friends", "history")
    social = True
    fits_on_cluster = True

    def __init__(self, data: Dataset, state: RankerState, config: RankerConfig) -> None:
        super().__init__(data)
        self.state, self._config = state, config

    @classmethod
    def fit(cls, data: Dataset, config: RankerConfig, run: Run) -> Self:
        settings, source = plan_training(data, config, run)
        scorer = CandidateScorer() if source is None else train(source, config, run)
        return cls(
            data, RankerState(settings, Decompositions.of(data, config.preset.dim, run.rng("signals")), scorer), config
        )

    def live_state(self) -> FeatureIndex:
        return FeatureIndex(self.data, self.state.settings, self.state.svds)

    def score_live(self, state: LiveState, query: LiveQuery, request: Request) -> Array:
        assert isinstance(state, FeatureIndex)
        penalty = DislikePenalty(state, query)
        has_evidence = len(query.friends) + len(query.history.items) + len(query.own.items) > 0
        if not has_evidence and not ("trends" in state.parts and len(self.state.scorer.scaler.names)):
            return _weighted_trending(state, penalty)
        knn, scores = (
            NeighbourScores(state, query, self._config.neighbours),
            np.full(state.shape[1], UNSCORED, np.float32),
        )
        cold = state.cold_items[: None if has_evidence else 0]
        usual = state.memo("usual", lambda: _usual_items(state)) if len(cold) else cold
        items = union(generate_candidates(knn, request, self._config.shortlist), usual)
        if len(items):
            scores[items] = np.maximum(
                self.state.scorer(compute_features(knn, penalty, items), len(items)), UNSCORED / 2
            )
        if "trends" not in state.parts:
            lifts = self._single_item_log_lifts.take(items, mode="clip")
            scores[items] += lifts / max(1, len(query.history.items))
        if not has_evidence:
            scores[items[state.popularity[items] < MIN_COOCCURRENCE]] = UNSCORED / 2
        if len(usual):
            jitter = state.item_hashes[cold] * (JITTER / 2**32)
            scores[cold] = scores[usual].mean() + content_log_lift(knn, cold) - penalty(cold) + jitter
        return scores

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

    def cold_item_score_cap(self, warm_scores: Array) -> float:
        return UNSCORED

    def to_arrays_without(self, users: Array, items: Array) -> Arrays:
        return replace(self.state, svds=self.state.svds.without(users, items)).to_arrays()

    def to_arrays(self) -> Arrays:
        return self.state.to_arrays()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], data: Dataset, config: RankerConfig) -> Self:
        return cls(data, RankerState.from_arrays(arrays), config)


def _weighted_trending(index: FeatureIndex, penalty: DislikePenalty) -> Array:
    """A valuable item counts for more, and a disliked one, or one like the query's dislikes, for less."""
    items = np.arange(index.shape[1], dtype=np.int32)
    values = index.memo(
        "valued", lambda: index.trending * index.item_means(items)[GAINS] * (1 - index.dislike_rates(items))
    )
    return np.asarray(values * np.exp(-penalty(items)), np.float32)


def _usual_items(index: FeatureIndex) -> Array:
    """These span the whole range of popularity. Their mean score is the baseline of a cold item."""
    ordered = index.leading(index.popularity, index.shape[1])
    places = (np.arange(CALIBRATION_ITEMS if len(ordered) else 0) + 0.5) * len(ordered) / CALIBRATION_ITEMS
    return ordered.take(places.astype(np.int64))
