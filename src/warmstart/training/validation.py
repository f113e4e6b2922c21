"""Validation: users whom training does not see whole, on whom epochs and fold-in weights are chosen."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from warmstart.arrays import Array, Sparse, from_pairs, row_numbers
from warmstart.data.batch import QueryBatch, batch_rows
from warmstart.data.dataset import Dataset
from warmstart.data.splits import KNOWN_USER, HeldOutQueries, Holdout, SampledNegatives, hold_out
from warmstart.kernels.best_products import Products
from warmstart.kernels.products import pair_dots
from warmstart.kernels.ranking import top_columns
from warmstart.metrics import ndcg

CUTOFF = 10
NEWCOMER_SHARE, MOST_NEWCOMERS, MOST_KNOWN = 0.15, 500, 1500
# With fewer users than this, a setting would be picked by luck.
FEWEST_USERS = 50


class Scorer(NamedTuple):
    """A model as validation sees it, where the last bit of a score does not matter."""

    encode: Callable[[QueryBatch], Array]
    items: Array
    tower: Callable[[Array, Array | None], Array] | None = None
    """What is added to the dot products of some vectors: with every item, or with a row of items for each."""

    @classmethod
    def biased(cls, encode: Callable[[QueryBatch], Array], items: Array, biases: Array) -> Self:
        def padded(queries: QueryBatch) -> Array:
            return np.pad(encode(queries), ((0, 0), (0, 1)), constant_values=1)

        return cls(padded, np.column_stack([items, biases]))


class Validation:
    def __init__(self, holdout: Holdout) -> None:
        self.train = holdout.train
        self._cases = {
            name: (QueryBatch.resolve(self.train, cases.users, cases.friends, cases.history), cases.relevant)
            for name, cases in holdout.queries.items()
        }
        self.scenarios = list(holdout.queries)
        social = {name for name, cases in holdout.queries.items() if cases.friends.nnz}
        # Stopping ignores the friendships, so that a model which does not train on them is not shaped by them.
        self._stopping = [name for name in holdout.queries if name not in social]
        # The kinds of newcomer of whom there are enough to choose a setting on.
        enough = [name for name, cases in holdout.queries.items() if name != KNOWN_USER and len(cases) >= FEWEST_USERS]
        self.with_friends = [name for name in enough if name in social]
        self.history_only = [name for name in enough if name not in social]

    @staticmethod
    def carve(
        data: Dataset, rng: np.random.Generator, keep: Sparse | None = None, size: float = 1.0
    ) -> "Validation | None":
        """Set validation users aside, never hiding the pairs in `keep`. None if there are too few.

        A `size` under one lowers the caps on their numbers, for a model that is slow to score.
        """
        newcomers = int(min(size * MOST_NEWCOMERS, NEWCOMER_SHARE * np.count_nonzero(data.activity >= 2)))
        holdout = hold_out(data, rng, newcomers, int(size * MOST_KNOWN), keep)
        hidden = np.count_nonzero(holdout.train.activity < data.activity)
        return Validation(holdout) if hidden >= FEWEST_USERS else None

    def ndcg(self, scorer: Scorer, scenarios: Iterable[str] | None = None) -> float:
        """Mean NDCG over the queries of `scenarios`; by default, of those that decide when training stops."""
        cases = [self._cases[name] for name in (self._stopping if scenarios is None else scenarios)]
        values = [ndcg(self._best(scorer, scorer.encode(batch), batch.history), truth) for batch, truth in cases]
        return float(np.concatenate(values).mean())

    def _best(self, scorer: Scorer, vectors: Array, barred: Sparse) -> Array:
        popularity, step = self.train.popularity, batch_rows(self.train)
        if scorer.tower is None:
            return Products(scorer.items, popularity > 0, popularity).best(vectors, barred, CUTOFF)[0]
        lists = []
        for start in range(0, len(vectors), step):
            some, own = vectors[start : start + step], barred[start : start + step]
            scores = some @ scorer.items.T + scorer.tower(some, None)
            scores[:, popularity == 0] = scores[row_numbers(own), own.indices] = -np.inf
            lists.append(top_columns(scores, CUTOFF))
        return np.vstack(lists)

    @cached_property
    def popularity_ndcg(self) -> float:
        return self.ndcg(Scorer(lambda batch: np.ones((len(batch), 1), np.float32), self.train.popularity[:, None]))


class SampledValidation(Validation):
    """On answers that a protocol has already hidden from `train`, each among its negatives."""

    def __init__(self, train: Dataset, sampled: SampledNegatives) -> None:
        count, self._items = len(sampled.users), sampled.items.astype(np.int64)
        friends, history = (from_pairs([], [], (count, len(side))) for side in (train.users, train.items))
        truth = from_pairs(np.arange(count), sampled.items[:, -1], history.shape)
        super().__init__(Holdout(train, {KNOWN_USER: HeldOutQueries(sampled.users, friends, history, truth)}))

    def _best(self, scorer: Scorer, vectors: Array, barred: Sparse) -> Array:
        tables = (np.ascontiguousarray(table, np.float32) for table in (vectors, scorer.items))
        scores = pair_dots(next(tables), next(tables), np.arange(len(vectors)), self._items)
        if scorer.tower is not None:
            scores += scorer.tower(vectors, self._items)
        scores[self.train.popularity[self._items] == 0] = -np.inf
        places = top_columns(scores, CUTOFF)
        return np.where(places >= 0, np.take_along_axis(self._items, places, axis=1), -1)
