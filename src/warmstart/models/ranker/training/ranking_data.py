"""Episodes become learning-to-rank data: each has some candidates, with their features and labels."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from numpy.random import Generator

from warmstart import metrics
from warmstart.arrays import NO_INDICES, Array, grown, is_in
from warmstart.caching import cached_property
from warmstart.data.batch import Request
from warmstart.data.ids import Strings
from warmstart.models.ranker.candidates.generation import generate_candidates
from warmstart.models.ranker.candidates.user_knn import NeighbourScores
from warmstart.models.ranker.config import RankerConfig
from warmstart.models.ranker.features.all_parts import compute_features
from warmstart.models.ranker.features.content import QueryContent
from warmstart.models.ranker.features.feedback import DislikePenalty
from warmstart.models.ranker.index.feature_index import POOL, FeatureIndex
from warmstart.models.ranker.scaling import MAX_INPUT, FeatureScaler, feature_matrix
from warmstart.models.ranker.scorer import CandidateScorer, prior_score, query_type
from warmstart.models.ranker.stored import Stored
from warmstart.models.ranker.training.episodes import Episode

MAX_POSITIVES, MAX_NEGATIVES = 40, 56
# These come from outside the candidates, so that any item that a caller supplies gets a sound score.
OUTSIDE_POSITIVES, OUTSIDE_NEGATIVES = 1, 6
SCALER_EPISODES, SCALING_BLOCK, SCORING_BLOCK = 1000, 1024, 20_000
CUTOFF = 10
STEP = np.float32(MAX_INPUT / np.iinfo(np.int16).max)
DISLIKE_COST = 5.0
"""In the loss, a disliked item counts as so many that the user has not met."""


@dataclass(frozen=True, eq=False)
class RankingData(Stored):
    """The first six fields have a row for each item of each episode, and the last three have one for each episode.

    `inputs` is rows by scaled features, in units of `STEP`. `importance_weights` undo the sampling of negatives.
    `gains` are positive for relevant items, -1 for disliked ones, and otherwise zero.
    `relevant_counts` include the relevant items that have no row.
    """

    inputs: Array
    priors: Array
    labels: Array
    gains: Array
    is_candidate: Array
    importance_weights: Array
    sizes: Array
    relevant_counts: Array
    query_types: Array

    @classmethod
    def concatenate(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    @cached_property
    def starts(self) -> Array:
        return np.asarray(np.cumsum(self.sizes) - self.sizes)

    @cached_property
    def episode_of_row(self) -> Array:
        return np.repeat(np.arange(len(self.sizes), dtype=np.int32), self.sizes)

    def scores(self, scorer: CandidateScorer, rows: Array | None = None) -> Array:
        rows = np.arange(len(self.labels)) if rows is None else rows
        types = self.query_types.astype(np.int8)[self.episode_of_row]
        residuals = [
            scorer.residual(np.ascontiguousarray(widened_rows(self.inputs, block).T), types[block])
            for block in np.array_split(rows, len(rows) // SCORING_BLOCK + 1)
        ]
        return np.asarray(self.priors[rows] + np.concatenate(residuals))

    def ranks(self, scores: Array) -> Array:
        """Return each row's rank within its episode, from 0."""
        ranks, episodes = np.empty(len(scores), np.int64), self.episode_of_row
        ranks[np.lexsort((-scores, episodes))] = np.arange(len(scores)) - self.starts[episodes]
        return ranks

    def discounted_gains(self, scores: Array) -> Array:
        """It is NDCG where all gains are one. A valuable item counts for more, and a disliked one against."""
        ranks, discounts = self.ranks(scores), 1 / np.log2(np.arange(CUTOFF) + 2)
        listed = np.flatnonzero(ranks < CUTOFF)
        sums = np.bincount(self.episode_of_row[listed], self.gains[listed] * discounts[ranks[listed]], len(self.sizes))
        return np.asarray(sums / np.cumsum(discounts)[np.minimum(self.relevant_counts, CUTOFF) - 1])

    def ndcg(self, scores: Array) -> Array:
        ranks, hits = self.ranks(scores), np.zeros((len(self.sizes), CUTOFF), bool)
        listed = self.labels & (ranks < CUTOFF)
        hits[self.episode_of_row[listed], ranks[listed]] = True
        return metrics.accuracy(hits, self.relevant_counts, CUTOFF)["ndcg"]


@dataclass(frozen=True, eq=False)
class UnscaledRankingData(Stored):
    """A fold can be built without any other, since its `data.inputs` are still raw features by rows."""

    names: Strings
    data: RankingData
    scenarios: Array
    baseline_ndcg: Array
    """Only validation data has it: popularity's and trending's, by episodes."""

    def fit_scaler(self) -> FeatureScaler:
        sampled = self.data.episode_of_row % (len(self.scenarios) // SCALER_EPISODES + 1) == 0
        return FeatureScaler.fit(list(self.names), np.ascontiguousarray(self.data.inputs[:, sampled]))

    def scaled(self, scaler: FeatureScaler) -> RankingData:
        values = self.data.inputs
        inputs = np.empty(values.shape[::-1], np.int16)
        for start in range(0, len(inputs), SCALING_BLOCK):
            block = slice(start, start + SCALING_BLOCK)
            inputs[block] = np.rint(scaler.transform(values[:, block]) / STEP).T
        return replace(self.data, inputs=inputs)


def widened_rows(inputs: Array, rows: Array) -> Array:
    widened = inputs.take(rows, axis=0).astype(np.float32)
    widened *= STEP
    return widened


def build_ranking_data(
    index: FeatureIndex, episodes: Iterable[Episode], config: RankerConfig, rng: Generator | None
) -> UnscaledRankingData:
    """With `rng`, sample rows from each episode that has a relevant candidate. Without it, keep every candidate."""
    # The features are most of the memory. Unlike a list of arrays, a byte array is never held twice.
    names, raw, columns, scenarios, baseline_hits = list[str](), bytearray(), [], [], []
    gain_of, eligible = np.zeros(index.shape[1], np.float32), np.ones(index.shape[1], bool)
    is_relevant, request = ~eligible, Request(eligible, CUTOFF)
    for scenario, query, relevant, gains, avoided, excluded in episodes:
        knn, barred = NeighbourScores(index, query, config.neighbours), np.concatenate([excluded, query.dislikes])
        is_relevant[relevant], eligible[barred], gain_of[avoided], gain_of[relevant] = True, False, -1, gains
        items = candidates = generate_candidates(knn, request, config.shortlist)
        if len(items) and (rng is None or np.count_nonzero(is_relevant.take(items))):
            count, weights = len(items), np.ones(len(items), np.float32)
            if rng is None:
                lists = (each[eligible[each]][:CUTOFF] for each in index.memo("baselines", lambda: _baselines(index)))
                baseline_hits.append([grown(is_relevant[each], CUTOFF) for each in lists])
            else:
                eligible.put(items, False)
                proposal = index.memo("proposal", lambda: _proposal(index))
                items, count, weights = _sample(items, relevant, avoided, is_relevant, eligible, *proposal, rng)
            features = compute_features(QueryContent(knn), DislikePenalty(index, query), items)
            names = names or [name for name in features if not name.startswith("prior.")]
            raw += feature_matrix(features, names, len(items)).T.tobytes()
            labels = is_relevant.take(items), gain_of.take(items), np.arange(len(items)) < count, weights
            columns.append((prior_score(features), *labels))
            scenarios.append((scenario, len(items), len(relevant), query_type(features)))
        eligible.put(candidates, True)
        is_relevant[relevant], eligible[barred], gain_of[avoided], gain_of[relevant] = False, True, 0, 0
    if not raw:
        empty = RankingData(*[NO_INDICES] * len(fields(RankingData)))
        return UnscaledRankingData(Strings.of([]), empty, NO_INDICES, NO_INDICES)
    kinds, *by_episode = np.array(scenarios).T.copy()
    inputs = np.frombuffer(raw, np.float32).reshape(-1, len(names)).T
    data = RankingData(inputs, *map(np.concatenate, zip(*columns, strict=True)), *by_episode)
    ndcg = [
        metrics.accuracy(np.array(hits), data.relevant_counts, CUTOFF)["ndcg"]
        for hits in zip(*baseline_hits, strict=True)
    ]
    return UnscaledRankingData(Strings.of(names), data, kinds, np.array(ndcg))


def _proposal(index: FeatureIndex) -> tuple[Array, Array]:
    return (roots := np.sqrt(index.popularity, dtype=np.float64)), roots.cumsum()


def _baselines(index: FeatureIndex) -> list[Array]:
    return [index.leading(values, POOL) for values in (index.popularity, index.trending)]


def _sample(
    candidates: Array,
    relevant: Array,
    avoided: Array,
    is_relevant: Array,
    outside: Array,
    proposal: Array,
    cdf: Array,
    rng: Generator,
) -> tuple[Array, int, Array]:
    """Return the items to learn from, how many of them are candidates, and weights that undo the sampling's bias."""
    is_positive = is_relevant.take(shuffled := rng.permutation(candidates))
    positives, negatives, disliked = shuffled[is_positive], shuffled[~is_positive], NO_INDICES
    if len(avoided):
        is_avoided = is_in(negatives, avoided)
        disliked, negatives = negatives[is_avoided][:MAX_POSITIVES], negatives[~is_avoided]
    rng.shuffle(far_positives := relevant[outside.take(relevant) & (proposal.take(relevant) > 0)])
    far_negatives = cdf.searchsorted(rng.random(OUTSIDE_NEGATIVES) * cdf[-1])
    far_negatives = far_negatives[outside[far_negatives] & ~is_relevant[far_negatives]]

    def rate(items: Array, cap: int) -> float:
        return min(1, cap / max(1, len(items)))

    scale = rate(negatives, MAX_NEGATIVES) / rate(positives, MAX_POSITIVES) * rate(far_positives, OUTSIDE_POSITIVES)
    near = np.concatenate([positives[:MAX_POSITIVES], negatives[:MAX_NEGATIVES], disliked])
    items = np.concatenate([near, far_positives[:OUTSIDE_POSITIVES], far_negatives]).astype(np.int32)
    weights = np.ones(len(items), np.float32)
    weights[len(near) - len(disliked) : len(near)] = DISLIKE_COST * rate(negatives, MAX_NEGATIVES)
    weights[len(items) - len(far_negatives) :] = scale * cdf[-1] / (OUTSIDE_NEGATIVES * proposal[far_negatives])
    return items, len(near), weights
