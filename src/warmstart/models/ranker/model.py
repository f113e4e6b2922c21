from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from warmstart.arrays import NO_INDICES, Array, Arrays, nest, row, row_sizes, unnest
from warmstart.data.batch import QueryBatch, Request
from warmstart.data.dataset import Dataset
from warmstart.data.ids import IdMap
from warmstart.models.base import Model
from warmstart.models.new_items import Description, NewItems, NewItemScorer
from warmstart.models.ranker.candidates.generation import generate_candidates
from warmstart.models.ranker.candidates.neighbours import RankerQuery
from warmstart.models.ranker.candidates.similarity import NeighbourSimilarityModel
from warmstart.models.ranker.candidates.user_knn import NeighbourScores
from warmstart.models.ranker.config import RankerConfig
from warmstart.models.ranker.features import compute_features, content_log_lift
from warmstart.models.ranker.feedback import DislikePenalty, FeedbackScores
from warmstart.models.ranker.index.added import AddedItemIndex
from warmstart.models.ranker.index.erasure import erase
from warmstart.models.ranker.index.feature_index import FeatureIndex
from warmstart.models.ranker.index.feedback import FeedbackIndex, TypeChannels
from warmstart.models.ranker.index.words import bag_of_words, word_columns, word_matrix, words_of
from warmstart.models.ranker.scorer import CandidateScorer
from warmstart.models.ranker.sparse import OrderedCSR, union
from warmstart.models.ranker.stored import Stored
from warmstart.models.ranker.training.episodes import MIN_USERS, EpisodeSource
from warmstart.models.ranker.training.fit import train
from warmstart.training.run import Run

UNSCORED = -100.0
CALIBRATION_ITEMS = 12
# Noise of this size orders the cold items whose words are the same, since their IDs must not.
JITTER = 0.01
DEFAULT_LIST_LENGTH = 100


@dataclass(frozen=True, eq=False)
class RankerState(Stored):
    index: FeatureIndex
    similarity: NeighbourSimilarityModel
    scorer: CandidateScorer
    vocabulary: IdMap
    cold_items: Array
    """These items have words but no users."""
    jitter: Array


class Ranker(Model):
    """Like-minded people propose candidates, and a ranker trained on replayed newcomers orders them."""

    config_type = RankerConfig
    uses = ("friends", "history")
    social = True
    fits_on_cluster = True

    def __init__(self, state: RankerState, config: RankerConfig, feedback: FeedbackIndex) -> None:
        self.state, self._config, self._feedback = state, config, feedback

    @classmethod
    def fit(cls, data: Dataset, config: RankerConfig, run: Run) -> Self:
        vocabulary, words = bag_of_words(data)
        learns_dislikes = config.has("dislikes") and np.count_nonzero(row_sizes(data.dislikes)) >= MIN_USERS
        feedback = FeedbackIndex(data, TypeChannels.of(data) if config.has("types") else None, bool(learns_dislikes))
        similarity, scorer = train(EpisodeSource(data, words, config.preset.dim, feedback), config, run)
        index = FeatureIndex.of(data, words, config.preset.dim, run.rng("signals"))
        has_words = (row_sizes(words) > 0) & config.has("attributes")
        cold_items = np.flatnonzero(has_words & (data.popularity == 0)).astype(np.int32)
        jitter = JITTER * run.rng("jitter").random(len(cold_items), np.float32)
        return cls(RankerState(index, similarity, scorer, vocabulary, cold_items, jitter), config, feedback)

    def score(self, queries: QueryBatch) -> Array:
        return self._score(queries, None, None)[0]

    def scorer_with_additions(self, new: NewItems, cold: Sequence[Description]) -> NewItemScorer:
        """New items get the same features as trained ones, so their scores need no calibration."""
        added = AddedItemIndex.of(new, self.state.index, self._word_columns) if new.descriptions else None
        bags = [words_of(*each) if self._config.has("attributes") else () for each in cold]
        cold_words = OrderedCSR.of(word_matrix(bags, self._word_columns)) if bags else None
        return lambda queries: self._score(queries, added, cold_words)

    def _score(
        self, queries: QueryBatch, added: AddedItemIndex | None, cold_words: OrderedCSR | None
    ) -> tuple[Array, Array]:
        """Score the trained items and the new ones. `cold_words` describes the new items that have no users."""
        state, config, item_count = self.state, self._config, queries.history.shape[1]
        warm = np.arange(0 if added is None else len(added.ease_rows), dtype=np.int32)
        of_friends = None if added is None else added.new.of_friends(queries)
        word_counts = NO_INDICES if cold_words is None else cold_words.sizes()
        cold, widths = np.flatnonzero(word_counts), (item_count, len(warm) + len(word_counts))
        trained, new = (np.full((len(queries), width), UNSCORED, np.float32) for width in widths)
        requests = queries.requests or [Request(np.ones(item_count, bool), DEFAULT_LIST_LENGTH)] * len(queries)
        for case, request in enumerate(requests):
            friends, history = union(queries.friends_of(case)), row(queries.history, case)
            if not len(friends) and not len(history):
                continue
            knn = state.similarity.neighbour_scores(
                state.index, self._query(queries, case, friends, history), config.neighbours
            )
            feedback = FeedbackScores(self._feedback, knn)
            candidates = union(generate_candidates(knn, request, config.shortlist), self._calibration_items)
            trained[case, candidates] = self._score_items(knn, feedback, candidates)
            baseline = trained[case, self._calibration_items].mean()
            if len(state.cold_items):
                lift = content_log_lift(knn, state.index.items.words, state.cold_items)
                lift -= feedback.penalty.of_words(state.index.items.words, state.cold_items)
                trained[case, state.cold_items] = baseline + lift + state.jitter
            if added is not None:
                own = [(int(queries.friend_users[each]), row(of_friends, each)) for each in row(queries.friends, case)]
                new[case, warm] = self._score_items(knn, feedback, warm, added._replace(friend_items=own))
            if cold_words is not None and len(cold):
                lift = content_log_lift(knn, cold_words, cold) - feedback.penalty.of_words(cold_words, cold)
                new[case, len(warm) + cold] = baseline + lift
        return trained, new

    def _query(self, queries: QueryBatch, case: int, friends: Array, history: Array) -> RankerQuery:
        dislikes, weights, types_of = queries.feedback[case]
        types = NO_INDICES if types_of is None or self._feedback.channels is None else types_of(history)
        people = int(queries.users[case]), queries.private, queries.erased, queries.updated_friends_of(case)
        return RankerQuery(friends, history, *people, types, dislikes, weights)

    def fallback(self, popularity: Array, queries: QueryBatch, query: int) -> Array:
        """A valuable item counts for more, and a disliked one, or one like the query's dislikes, for less."""
        feedback, index = self._feedback, self.state.index
        penalty = DislikePenalty(index, self._query(queries, query, NO_INDICES, NO_INDICES))
        if feedback.data.types is None and not feedback.data.dislikes.nnz and not len(penalty.items):
            return popularity
        factors, items = (
            feedback.mean_weight * (1 - feedback.dislike_rate),
            np.arange(len(index.items.popularity), dtype=np.int32),
        )
        factors[:-1] *= np.exp(-penalty(index.items, items))
        return np.asarray(popularity * factors[np.minimum(np.arange(len(popularity)), len(items))])

    def cold_item_score_cap(self, warm_scores: Array) -> float:
        return UNSCORED

    def _score_items(
        self, knn: NeighbourScores, feedback: FeedbackScores, items: Array, added: AddedItemIndex | None = None
    ) -> Array:
        features = compute_features(knn, items, added) | feedback.features(items, added)
        return np.maximum(self.state.scorer(features, len(items)), UNSCORED / 2)

    @cached_property
    def _word_columns(self) -> dict[str, int]:
        return word_columns(self.state.vocabulary)

    @cached_property
    def _calibration_items(self) -> Array:
        """These span the whole range of popularity. Their mean score is the baseline of a cold item."""
        popular = self.state.index.popular
        return popular.take(((np.arange(CALIBRATION_ITEMS) + 0.5) * len(popular) / CALIBRATION_ITEMS).astype(np.int64))

    def to_arrays_without(self, users: Array, items: Array) -> Arrays:
        return self.to_arrays() | replace(self.state, index=erase(self.state.index, users, items)).to_arrays()

    def to_arrays(self) -> Arrays:
        channels = self._feedback.channels
        return self.state.to_arrays() | ({} if channels is None else nest("channels", channels.to_arrays()))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], data: Dataset, config: RankerConfig) -> Self:
        state, stored = RankerState.from_arrays(arrays), unnest("channels", arrays)
        learns_dislikes = any(name.startswith("dislikes.") for name in state.scorer.scaler.names)
        return cls(
            state, config, FeedbackIndex(data, TypeChannels.from_arrays(stored) if stored else None, learns_dislikes)
        )
