from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from warmstart.arrays import Array, Arrays, row, row_sizes
from warmstart.data.batch import QueryBatch, Request
from warmstart.data.dataset import Dataset
from warmstart.data.ids import IdMap
from warmstart.models.base import Model
from warmstart.models.new_items import NewItems, NewItemScorer
from warmstart.models.ranker.added import Added, describe_added
from warmstart.models.ranker.config import RankerConfig
from warmstart.models.ranker.features import describe_items, word_fit
from warmstart.models.ranker.fitting import learn
from warmstart.models.ranker.likeness import Likeness
from warmstart.models.ranker.neighbours import Asker
from warmstart.models.ranker.replay import Stage
from warmstart.models.ranker.rows import distinct
from warmstart.models.ranker.scorer import Scorer
from warmstart.models.ranker.signals import Signals
from warmstart.models.ranker.stored import Stored
from warmstart.models.ranker.votes import Poll
from warmstart.models.ranker.words import describe_catalogue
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
        return self._score(queries, None)[0]

    def _with_new_items(self, new: NewItems) -> NewItemScorer:
        """New items get the features of trained ones, and so are not levelled."""
        added = describe_added(new, self._learned.signals, self._learned.vocabulary)
        return lambda queries: self._score(queries, added)

    def _score(self, queries: QueryBatch, added: Added | None) -> tuple[Array, Array]:
        learned, config, items = self._learned, self._config, queries.history.shape[1]
        extra = np.arange(0 if added is None else len(added.ease_places), dtype=np.int32)
        trained, new = (np.full((len(queries), width), UNSCORED, np.float32) for width in (items, len(extra)))
        for query in range(len(queries)):
            friends, history = queries.friends_of(query), row(queries.history, query)
            if not len(friends) and not len(history):
                continue
            asker = Asker(friends, history, int(queries.users[query]), queries.private)
            poll = learned.likeness.poll(learned.signals, asker, config.neighbours)
            request = queries.requests[query] if queries.requests else Request(np.ones(items, bool), DEFAULT_REQUEST)
            shortlist = distinct(poll.shortlist(request, config.candidates), self._peers)
            trained[query, shortlist] = self._rank(poll, shortlist)
            if len(learned.unheld):
                level = trained[query, self._peers].mean()
                trained[query, learned.unheld] = level + word_fit(poll, learned.unheld) + learned.jitter
            if added is not None:
                new[query] = self._rank(poll, extra, added)
        return trained, new

    def _rank(self, poll: Poll, items: Array, added: Added | None = None) -> Array:
        return np.maximum(self._learned.scorer(describe_items(poll, items, added), len(items)), UNSCORED / 2)

    @cached_property
    def _peers(self) -> Array:
        """Items from the whole range of popularity. An item that nobody has yet is expected to do as they do."""
        popular = self._learned.signals.popular
        peers: Array = popular[((np.arange(PEERS) + 0.5) * len(popular) / PEERS).astype(np.int64)]
        return peers

    def to_arrays(self) -> Arrays:
        return self._learned.to_arrays()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], data: Dataset, config: RankerConfig) -> Self:
        return cls(Learned.from_arrays(arrays), config)
