"""Validation: part of the training data, set aside to choose epochs and fold-in weights."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np

from warmstart.arrays import Array, Sparse, row_numbers
from warmstart.data.batch import QueryBatch, batch_rows
from warmstart.data.dataset import Dataset
from warmstart.data.splits import KNOWN_USER, Holdout, hold_out
from warmstart.kernels.ranking import top_columns
from warmstart.metrics import ndcg

Scorer: TypeAlias = Callable[[QueryBatch], Array]

CUTOFF = 10
NEWCOMER_SHARE, MOST_NEWCOMERS, MOST_KNOWN = 0.15, 500, 1500
# With fewer users than this, a setting would be picked by luck.
FEWEST_USERS = 50


class Validation:
    def __init__(self, holdout: Holdout) -> None:
        self.train = holdout.train
        self._blocks: dict[str, list[tuple[QueryBatch, Sparse]]] = {}
        step = batch_rows(self.train)
        for name, cases in holdout.cases.items():
            parts = [cases[start : start + step] for start in range(0, len(cases), step)]
            self._blocks[name] = [
                (QueryBatch.resolve(self.train, part.users, part.friends, part.history), part.truth) for part in parts
            ]
        self.scenarios = list(holdout.cases)
        social = {name for name, cases in holdout.cases.items() if cases.friends.nnz}
        # Stopping ignores the friendships, so that a model which does not train on them is not shaped by them.
        self._stopping = [name for name in holdout.cases if name not in social]
        # The kinds of newcomer of whom there are enough to choose a setting on.
        enough = [name for name, cases in holdout.cases.items() if name != KNOWN_USER and len(cases) >= FEWEST_USERS]
        self.with_friends = [name for name in enough if name in social]
        self.history_only = [name for name in enough if name not in social]

    @classmethod
    def carve(
        cls, data: Dataset, rng: np.random.Generator, keep: Sparse | None = None, size: float = 1.0
    ) -> Self | None:
        """Set validation users aside, never hiding the pairs in `keep`. None if there are too few.

        A `size` under one lowers the caps on their numbers, for a model that is slow to score.
        """
        newcomers = int(min(size * MOST_NEWCOMERS, NEWCOMER_SHARE * np.count_nonzero(data.activity >= 2)))
        holdout = hold_out(data, rng, newcomers, int(size * MOST_KNOWN), keep)
        hidden = np.count_nonzero(holdout.train.activity < data.activity)
        return cls(holdout) if hidden >= FEWEST_USERS else None

    def ndcg(self, score: Scorer, scenarios: Iterable[str] | None = None) -> float:
        """Mean NDCG over the queries of `scenarios`; by default, of those that decide when training stops."""
        unseen = np.flatnonzero(self.train.popularity == 0)
        values = []
        for name in self._stopping if scenarios is None else scenarios:
            for batch, truth in self._blocks[name]:
                scores = score(batch)
                scores[:, unseen] = -np.inf
                scores[row_numbers(batch.history), batch.history.indices] = -np.inf
                values.append(ndcg(top_columns(scores, CUTOFF), truth))
        return float(np.concatenate(values).mean())

    @cached_property
    def popularity_ndcg(self) -> float:
        return self.ndcg(lambda batch: np.tile(self.train.popularity, (len(batch), 1)))
