"""One query's scores: behaviour for the items that people have, content for the rest, and what the person states."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from warmstart.arrays import NO_INDICES, Array, is_in, union, without
from warmstart.caching import cached_property
from warmstart.data.batch import UNSCORED, Request, Shortlist
from warmstart.models.ranker.candidates.generation import generate_candidates, list_size
from warmstart.models.ranker.candidates.user_knn import NeighbourScores
from warmstart.models.ranker.cold_scorer import ColdScorer, cold_features
from warmstart.models.ranker.config import RankerConfig
from warmstart.models.ranker.features.all_parts import compute_features
from warmstart.models.ranker.features.content import QueryContent
from warmstart.models.ranker.features.feedback import DislikePenalty
from warmstart.models.ranker.index.feature_index import ENOUGH_USERS, GAINS, FeatureIndex
from warmstart.models.ranker.scaling import Features
from warmstart.models.ranker.scorer import CandidateScorer
from warmstart.models.ranker.stated import StatedEvidence
from warmstart.models.ranker.vectors import top_k
from warmstart.online.live.query import LiveQuery
from warmstart.online.support import MIN_COOCCURRENCE, MIN_SUPPORT_FRIENDS

_LEAST = UNSCORED / 2
# Noise of this size orders the items whose content is the same, since their IDs must not.
JITTER = 0.01
FAVOURED_ROUNDS, LEAST_LOG_LIFT = 3, 0.3
ANCHORS = 16
"""The sum of a query's odds is estimated from so many of its likeliest items, and as many of the others."""
TAIL_CHANCE = 0.005
"""The main scorer is trained on likely items, and orders those under this chance poorly."""
COLD_WEIGHT, FEW_USERS = 0.9, 10
"""The cold scorer has this weight in an item's log odds up to so many users. It falls to nothing at `ENOUGH_USERS`."""


@dataclass(eq=False)
class QueryScorer:
    index: FeatureIndex
    query: LiveQuery
    request: Request
    scorer: CandidateScorer
    cold_scorer: ColdScorer
    config: RankerConfig
    shifts: Array | None
    """A correction to the log odds of each fitted item, and then of any other."""

    def __post_init__(self) -> None:
        query = self.query
        self._has_evidence = len(query.friends) + len(query.history.items) + len(query.own.items) > 0
        self._penalty, self._stated = DislikePenalty(self.index, query), StatedEvidence(self.index, query).log_lifts
        if (factors := self.request.log_factors) is not None:
            self._stated = factors if self._stated is None else self._stated + factors
        self._size = list_size(self.request, self.config.shortlist)

    def scores(self) -> Array | Shortlist:
        is_ranked = self._has_evidence or ("trends" in self.index.parts and len(self.scorer.scaler.names))
        return self._log_odds() if is_ranked else self._counts()

    def _log_odds(self) -> Shortlist:
        items = generate_candidates(self._knn, self.request, self.config.shortlist)
        if (has_content := self.index.content.of_item.width) or self._stated is not None:
            items = union(items, self._by_content(len(items)), self._by_lifts(), *self._favoured(items))
        if has_content:
            items, scores = self._with_content(items)
        else:
            scores = self._by_behaviour(items := items[~self._is_blind(items)])[1]
        return Shortlist(
            items,
            np.maximum(scores if self._stated is None else scores + self._stated[items], _LEAST, dtype=np.float32),
        )

    def _by_behaviour(self, items: Array) -> tuple[Features, Array]:
        if not len(items):
            return {}, np.empty(0, np.float32)
        features = compute_features(self._knn_content, self._penalty, items)
        values = self.scorer(features, len(items))
        if self.shifts is not None:
            values = values + self.shifts.take(items, mode="clip") / max(1, len(self.query.history.items))
        return features, values

    def _with_content(self, items: Array) -> tuple[Array, Array]:
        index, is_blind = self.index, self._is_blind(items)
        known, blind = items[~is_blind], items[is_blind & (index.content.of_item.sizes[items] > 0)]
        few = self._with_few_users(known)
        anchors, weights = self._anchors() if len(few) + len(blind) else (NO_INDICES, np.empty(0))
        features, values = self._by_behaviour(scored := union(known, anchors))
        scores = np.full(len(known) + len(blind), UNSCORED, np.float32)
        scores[: len(known)] = values[scored.searchsorted(known)] + self._history_lifts(known)
        if len(cold := np.append(few, blind)):
            level = np.logaddexp.reduce(values[scored.searchsorted(anchors)] + np.log(weights)) if len(anchors) else 0.0
            estimates = level + self._cold_log_chances(cold, features, scored.searchsorted(few))
            shares = np.append(self._cold_shares(few), np.ones(len(blind)))
            before = scores[places := np.append(known.searchsorted(few), np.arange(len(known), len(scores)))]
            blended = (1 - shares) * before + shares * estimates
            # An item that stayed rare until the fit leads a list only on the main scorer's word.
            limit = level + np.log(TAIL_CHANCE)
            settled = np.where(before > limit, before, limit - np.logaddexp(0, limit - blended))
            scores[places] = np.where(index.was_held[cold], settled, blended)
        return np.append(known, blind), scores

    def _counts(self) -> Array:
        """Without evidence or a ranking that was learned in time, a score is an expected number of users."""
        index, items = self.index, np.arange(self.index.shape[1], dtype=np.int32)
        counts = index.memo(
            "valued", lambda: index.trending * index.item_means(items)[GAINS] * (1 - index.dislike_rates(items))
        )
        scores = np.asarray(counts * np.exp(-self._penalty(items)), np.float32)
        if self._reads_history:
            likely = union(self._by_lifts(), self._best(counts, self._size), self.request.required)
            lifts = np.exp(self._history_lifts(np.append(likely, index.pool.items[:ANCHORS])))
            factors = np.full(len(scores), np.median(lifts[len(likely) :]) if len(index.pool.items) else 1, np.float32)
            factors[likely] = lifts[: len(likely)]
            scores *= factors
        if len(index.new_items):
            found = union(self._by_content(self._size), self._by_lifts())
            if len(new := np.intersect1d(found, index.new_items).astype(np.int32)):
                # Before anything is learned a new item is worth half a like, so one click outweighs no interest.
                likes = max(index.like_count, len(index.new_items) / self.cold_scorer.new_share[0])
                likes = index.like_count if len(self.cold_scorer.scaler.names) else likes
                expected = likes * np.exp(self._cold_log_chances(new, {}, NO_INDICES))
                scores[new] += expected * self._cold_shares(new) / COLD_WEIGHT
        return scores if self._stated is None else scores * np.exp(self._stated)

    @cached_property
    def _knn(self) -> NeighbourScores:
        query = self.query if self._has_evidence else self.query.without_history()
        return NeighbourScores(self.index, query, self.config.neighbours)

    @cached_property
    def _knn_content(self) -> QueryContent:
        return QueryContent(self._knn)

    @cached_property
    def _content(self) -> QueryContent:
        """Unlike the main scorer, the cold one reads a history that has only items with too few users."""
        if self._has_evidence or not len(self.query.withheld.items):
            return self._knn_content
        return QueryContent(NeighbourScores(self.index, self.query, self.config.neighbours))

    @cached_property
    def _reads_history(self) -> bool:
        """Whether the history's content must count beside the main scorer, which has not learned to read it."""
        is_read = self._has_evidence and "attributes" in self.index.parts and len(self.scorer.scaler.names)
        return not is_read and self.index.content.links_to_others(self.query.withheld.items)

    def _history_lifts(self, items: Array) -> Array:
        if not self._reads_history or not len(items):
            return np.zeros(len(items), np.float32)
        nobody = QueryContent(NeighbourScores(self.index, self.query.without_history(), self.config.neighbours))
        own, usual = (
            self.cold_scorer(cold_features(each, items, {}, NO_INDICES), len(items)) for each in (self._content, nobody)
        )
        share = len(self.query.withheld.items) / (len(self.query.withheld.items) + 2 * len(self.query.history.items))
        return np.asarray(share * (own - usual) * (self.index.content.of_item.sizes[items] > 0))

    def _is_blind(self, items: Array) -> Array:
        """Whether each item must be scored as if nobody had it."""
        fewest = 1 if self._has_evidence else MIN_COOCCURRENCE
        return np.asarray(~self.request.eligible.take(items) | (self.index.popularity.take(items) < fewest))

    @cached_property
    def _listable(self) -> Array:
        eligible, held_back = self.request.eligible, self.request.held_back
        return eligible if held_back is None else eligible | (held_back & (self.index.popularity < MIN_SUPPORT_FRIENDS))

    def _with_few_users(self, items: Array) -> Array:
        index = self.index
        few = items[(index.popularity[items] < ENOUGH_USERS) & (index.content.of_item.sizes[items] > 0)]
        if not len(self.cold_scorer.scaler.names):
            few = few[~index.was_held[few]]
        return without(few, self.query.own.items)

    def _by_content(self, found: int) -> Array:
        """New items are proposed by their content. So are old ones that too few people have, if the list is short."""
        index, required = self.index, self.request.required
        if not index.content.of_item.width:
            return NO_INDICES
        pool, wanted = index.new_items, self._size // 4
        if found < 2 * self._size and np.count_nonzero(self.request.eligible & (index.popularity > 0)) < 2 * self._size:
            rare = np.flatnonzero((index.popularity < MIN_SUPPORT_FRIENDS) & index.content.is_described)
            pool, wanted = union(pool, rare), 2 * self._size
        pool = pool[self._listable[pool]]
        if len(pool) > wanted:
            appeal = index.content.appeal[pool] + index.item_hashes[pool] * (JITTER / 2**32)
            likeness = self._content.quick_scores(pool) * np.exp(appeal / 2) + 1e-6 * appeal
            pool = pool[union(top_k(likeness, wanted), top_k(appeal, wanted // 4 + 1))]
        return union(pool, required[self._listable[required]])

    def _by_lifts(self) -> Array:
        index, found = self.index, [NO_INDICES]
        if self._stated is not None:
            found.append(self._best((index.trending + 1) * np.exp(self._stated), self._size // 2))
        if self._reads_history:
            likeness = self._content.quick_scores(np.arange(index.shape[1], dtype=np.int32))
            found.append(self._best((index.trending + 1) ** 0.5 * likeness.clip(0) ** 2, self._size // 2))
        return union(*found)

    def _favoured(self, found: Array) -> Iterator[Array]:
        """Candidates are generated again among the items that gain more than most of those that were found."""
        if self._stated is None or not len(found):
            return
        level = np.median(self._stated[found])
        for _ in range(FAVOURED_ROUNDS):
            if not (eligible := self.request.eligible & (self._stated > level + LEAST_LOG_LIFT)).any():
                return
            found = generate_candidates(self._knn, Request(eligible, self.request.n), self.config.shortlist // 2)
            yield found
            level = np.median(self._stated[found]) if len(found) else np.inf

    def _best(self, values: Array, count: int) -> Array:
        return self.index.leading(values * self._listable, count)

    def _anchors(self) -> tuple[Array, Array]:
        """These items depend on no filter, and nor do their weights in the sum of the query's odds."""
        index, scores = self.index, self._knn.scores
        values = scores.channel(self._knn.channels["base.similarity"])
        values = values * (index.popularity[scores.columns] >= MIN_SUPPORT_FRIENDS)
        best = scores.columns[(top := top_k(values, ANCHORS))[values[top] > 0]]
        sampled, weights = index.memo("anchors", lambda: _by_popularity(index))
        is_other = ~is_in(sampled, np.append(best, self.query.history.items))
        return np.append(best, sampled[is_other]), np.append(np.ones(len(best)), weights[is_other])

    def _cold_log_chances(self, items: Array, behaviour: Features, rows: Array) -> Array:
        lifts = self.cold_scorer(cold_features(self._content, items, behaviour, rows), len(items))
        jitter = self.index.item_hashes[items] * (JITTER / 2**32)
        return np.asarray(lifts + self.cold_scorer.log_chances(self.index, items) - self._penalty(items) + jitter)

    def _cold_shares(self, items: Array) -> Array:
        return np.asarray(np.interp(self.index.popularity[items], (FEW_USERS, ENOUGH_USERS), (COLD_WEIGHT, 0)))


def _by_popularity(index: FeatureIndex) -> tuple[Array, Array]:
    """Return a stratified sample of the recent likes' items, and how many items each stands for."""
    masses = index.trending * (index.popularity >= MIN_SUPPORT_FRIENDS)
    if not len(ordered := index.leading(masses, index.shape[1])):
        return NO_INDICES, np.empty(0)
    totals = masses[ordered].cumsum(dtype=np.float64)
    items = ordered[totals.searchsorted((np.arange(ANCHORS) + 0.5) * totals[-1] / ANCHORS)]
    return items, totals[-1] / (ANCHORS * masses[items])
