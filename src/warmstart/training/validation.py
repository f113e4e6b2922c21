"""Epochs and fold-in weights are chosen on validation users, some of whose items are hidden from training."""

from collections.abc import Callable, Iterable
from copy import copy
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from warmstart.arrays import Array, Sparse, from_pairs, row_numbers
from warmstart.data.batch import QueryBatch, batch_rows
from warmstart.data.dataset import Dataset
from warmstart.data.splits import KNOWN_USER, HeldOutQueries, Holdout, SampledNegatives, hold_out
from warmstart.kernels.best_products import InnerProductSearch
from warmstart.kernels.products import pair_dots
from warmstart.kernels.ranking import top_columns
from warmstart.metrics import ndcg

CUTOFF = 10
NEWCOMER_SHARE, MAX_NEWCOMERS, MAX_KNOWN_USERS = 0.15, 500, 1500
# With fewer users than this, a setting would be picked by luck.
MIN_USERS = 50


class ValidationScorer(NamedTuple):
    """Validation scores a model as `encode(queries) @ items.T`, since the last bit of a score does not matter."""

    encode: Callable[[QueryBatch], Array]
    items: Array
    tower: Callable[[Array, Array | None], Array] | None = None
    """Its output is added to the vectors' dot products with every item, or with a row of items for each vector."""

    @classmethod
    def biased(cls, encode: Callable[[QueryBatch], Array], items: Array, biases: Array) -> Self:
        def padded(queries: QueryBatch) -> Array:
            return np.pad(encode(queries), ((0, 0), (0, 1)), constant_values=1)

        return cls(padded, np.column_stack([items, biases]))


class Validation:
    def __init__(self, holdout: Holdout) -> None:
        self.train = holdout.train
        self._queries = {
            name: (QueryBatch.resolve(self.train, queries.users, queries.friends, queries.history), queries.relevant)
            for name, queries in holdout.queries.items()
        }
        self.scenarios = list(holdout.queries)
        social = {name for name, queries in holdout.queries.items() if queries.friends.nnz}
        # Stopping ignores the friendships, so that a model which does not train on them is not shaped by them.
        self._stopping = [name for name in holdout.queries if name not in social]
        # A setting is chosen only on the kinds of newcomer that have enough users.
        enough = [name for name, queries in holdout.queries.items() if name != KNOWN_USER and len(queries) >= MIN_USERS]
        self.with_friends = [name for name in enough if name in social]
        self.history_only = [name for name in enough if name not in social]

    @staticmethod
    def split(
        data: Dataset, rng: np.random.Generator, keep: Sparse | None = None, size: float = 1.0
    ) -> "Validation | None":
        """Set validation users aside, never hiding the pairs in `keep`. Return None if there are too few.

        A `size` under one lowers the caps on their numbers, for a model that is slow to score.
        """
        newcomers = int(min(size * MAX_NEWCOMERS, NEWCOMER_SHARE * np.count_nonzero(data.activity >= 2)))
        holdout = hold_out(data, rng, newcomers, int(size * MAX_KNOWN_USERS), keep)
        hidden = np.count_nonzero(holdout.train.activity < data.activity)
        return Validation(holdout) if hidden >= MIN_USERS else None

    def of_newcomers(self) -> "Validation":
        """Return one in which only newcomers with a few items decide when training stops, if there are enough."""
        narrowed = copy(self)
        vars(narrowed).pop("popularity_ndcg", None)
        narrowed._stopping = self.history_only or self._stopping  # noqa: SLF001
        return narrowed

    def ndcg(self, scorer: ValidationScorer, scenarios: Iterable[str] | None = None) -> float:
        """Average NDCG over the queries of `scenarios`, by default those that decide when training stops."""
        chosen = [self._queries[name] for name in (self._stopping if scenarios is None else scenarios)]
        values = [ndcg(self._top_items(scorer, scorer.encode(batch), batch.history), truth) for batch, truth in chosen]
        return float(np.concatenate(values).mean())

    def _top_items(self, scorer: ValidationScorer, vectors: Array, excluded: Sparse) -> Array:
        popularity, step = self.train.popularity, batch_rows(self.train)
        if scorer.tower is None:
            return InnerProductSearch(scorer.items, popularity > 0, popularity).best(vectors, excluded, CUTOFF)[0]
        lists = []
        for start in range(0, len(vectors), step):
            some, own = vectors[start : start + step], excluded[start : start + step]
            scores = some @ scorer.items.T + scorer.tower(some, None)
            scores[:, popularity == 0] = scores[row_numbers(own), own.indices] = -np.inf
            lists.append(top_columns(scores, CUTOFF))
        return np.vstack(lists)

    @cached_property
    def popularity_ndcg(self) -> float:
        return self.ndcg(
            ValidationScorer(lambda batch: np.ones((len(batch), 1), np.float32), self.train.popularity[:, None])
        )


class SampledValidation(Validation):
    """Each item that a protocol has already hidden from `train` is ranked among its sampled negatives."""

    def __init__(self, train: Dataset, sampled: SampledNegatives) -> None:
        # A tie goes to the earlier column, so the answer's column is drawn by lot.
        self._items = np.random.default_rng(0).permuted(sampled.items, axis=1).astype(np.int64)
        count = len(sampled.users)
        friends, history = (from_pairs([], [], (count, len(side))) for side in (train.users, train.items))
        relevant = from_pairs(np.arange(count), sampled.items[:, -1], history.shape)
        super().__init__(Holdout(train, {KNOWN_USER: HeldOutQueries(sampled.users, friends, history, relevant)}))

    def _top_items(self, scorer: ValidationScorer, vectors: Array, excluded: Sparse) -> Array:
        tables = (np.ascontiguousarray(table, np.float32) for table in (vectors, scorer.items))
        scores = pair_dots(next(tables), next(tables), np.arange(len(vectors)), self._items)
        if scorer.tower is not None:
            scores += scorer.tower(vectors, self._items)
        scores[self.train.popularity[self._items] == 0] = -np.inf
        places = top_columns(scores, CUTOFF)
        return np.where(places >= 0, np.take_along_axis(self._items, places, axis=1), -1)
