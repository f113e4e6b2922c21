from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from warmstart.arrays import NO_INDICES, Array, Arrays, row, row_sizes
from warmstart.data.batch import QueryBatch, Request
from warmstart.data.dataset import Dataset
from warmstart.data.ids import IdMap
from warmstart.models.base import Model
from warmstart.models.new_items import Description, NewItems, NewItemScorer
from warmstart.models.ranker.added import Added, describe_added
from warmstart.models.ranker.config import RankerConfig
from warmstart.models.ranker.erasure import without
from warmstart.models.ranker.features import describe_items, word_fit
from warmstart.models.ranker.fitting import learn
from warmstart.models.ranker.likeness import Likeness
from warmstart.models.ranker.neighbours import Asker
from warmstart.models.ranker.replay import Stage
from warmstart.models.ranker.rows import Rows, distinct
from warmstart.models.ranker.scorer import Scorer
from warmstart.models.ranker.signals import Signals
from warmstart.models.ranker.stored import Stored
from warmstart.models.ranker.votes import Poll
from warmstart.models.ranker.words import describe_catalogue, word_matrix, word_places, words_of
from warmstart.training.run import Run

UNSCORED = -100.0
PEERS = 12
# Orders items whose words are the same, since their IDs must not.
JITTER = 0.01
DEFAULT_REQUEST = 100


@dataclass(frozen=True, eq=False)
class Learned(Stored):
    signals: Signals
    likeness: Likeness
    scorer: Scorer
    vocabulary: IdMap
    unheld: Array
    """The items that nobody has, but that have words."""
    jitter: Array


class Ranker(Model):
    """Like-minded people propose candidates, and a ranker trained on replayed newcomers orders them."""

    config_type = RankerConfig
    uses = ("friends", "history")
    social = True
    fits_on_cluster = True

    def __init__(self, learned: Learned, config: RankerConfig) -> None:
        self._learned, self._config = learned, config

    @classmethod
    def fit(cls, data: Dataset, config: RankerConfig, run: Run) -> Self:
        vocabulary, words = describe_catalogue(data)
        likeness, scorer = learn(Stage(data, words, config.effort.dim), config, run)
        signals = Signals.of(data, words, config.effort.dim, run.rng("signals"))
        described = (row_sizes(words) > 0) & config.has("attributes")
        unheld = np.flatnonzero(described & (data.popularity == 0)).astype(np.int32)
        jitter = JITTER * run.rng("jitter").random(len(unheld), np.float32)
        return cls(Learned(signals, likeness, scorer, vocabulary, unheld, jitter), config)

    def score(self, queries: QueryBatch) -> Array:
        return self._score(queries, None, None)[0]

    def scorer_with_additions(self, new: NewItems, unheld: Sequence[Description]) -> NewItemScorer:
        """New items get the features of trained ones, and so are not levelled."""
        added = describe_added(new, self._learned.signals, self._word_places) if new.descriptions else None
        words = [words_of(*each) if self._config.has("attributes") else () for each in unheld]
        described = Rows.of(word_matrix(words, self._word_places)) if words else None
        return lambda queries: self._score(queries, added, described)

    def _score(self, queries: QueryBatch, added: Added | None, unheld: Rows | None) -> tuple[Array, Array]:
        """`unheld` has the words of the added items that nobody has."""
        learned, config, items = self._learned, self._config, queries.history.shape[1]
        extra = np.arange(0 if added is None else len(added.ease_places), dtype=np.int32)
        of_friends = None if added is None else added.new.of_friends(queries)
        sizes = NO_INDICES if unheld is None else unheld.sizes()
        worded, widths = np.flatnonzero(sizes), (items, len(extra) + len(sizes))
        trained, new = (np.full((len(queries), width), UNSCORED, np.float32) for width in widths)
        for query in range(len(queries)):
            friends, history = distinct(queries.friends_of(query)), row(queries.history, query)
            if not len(friends) and not len(history):
                continue
            user, guests = int(queries.users[query]), queries.updated_friends_of(query)
            poll = learned.likeness.poll(
                learned.signals,
                Asker(friends, history, user, queries.private, queries.erased, guests),
                config.neighbours,
            )
            request = queries.requests[query] if queries.requests else Request(np.ones(items, bool), DEFAULT_REQUEST)
            shortlist = distinct(poll.shortlist(request, config.shortlist), self._peers)
            trained[query, shortlist] = self._rank(poll, shortlist)
            level = trained[query, self._peers].mean()
            if len(learned.unheld):
                fit = word_fit(poll, learned.signals.stock.words, learned.unheld)
                trained[query, learned.unheld] = level + fit + learned.jitter
            if added is not None:
                own = [(int(queries.friend_users[each]), row(of_friends, each)) for each in row(queries.friends, query)]
                new[query, extra] = self._rank(poll, extra, added._replace(friends=own))
            if unheld is not None and len(worded):
                new[query, len(extra) + worded] = level + word_fit(poll, unheld, worded)
        return trained, new

    def cold_item_score_cap(self, of_held: Array) -> float:
        return UNSCORED

    def _rank(self, poll: Poll, items: Array, added: Added | None = None) -> Array:
        return np.maximum(self._learned.scorer(describe_items(poll, items, added), len(items)), UNSCORED / 2)

    @cached_property
    def _word_places(self) -> dict[str, int]:
        return word_places(self._learned.vocabulary)

    @cached_property
    def _peers(self) -> Array:
        """Items from the whole range of popularity. An item that nobody has yet is expected to do as they do."""
        popular = self._learned.signals.popular
        peers: Array = popular[((np.arange(PEERS) + 0.5) * len(popular) / PEERS).astype(np.int64)]
        return peers

    def to_arrays_without(self, users: Array, items: Array) -> Arrays:
        return replace(self._learned, signals=without(self._learned.signals, users, items)).to_arrays()

    def to_arrays(self) -> Arrays:
        return self._learned.to_arrays()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], data: Dataset, config: RankerConfig) -> Self:
        return cls(Learned.from_arrays(arrays), config)
