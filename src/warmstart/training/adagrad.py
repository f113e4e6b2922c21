"""Matrix factorisation under the BPR loss, by a compiled Adagrad."""

from collections.abc import Mapping

import numpy as np

from warmstart.arrays import Array, Arrays, Sparse, row_sizes
from warmstart.compute.threads import thread_count
from warmstart.kernels.bpr import Settings, Tables, blend, bpr_epoch
from warmstart.training.learners import LARGEST_WEIGHT, diverged

# Adagrad's steps shrink as it goes, so it starts so many times as far as Adam. One range of rates then suits both.
RATE_OVER_ADAMS = 250
# Large steps learn quickly but jitter, so the model is a mean over the epochs, in which epoch t counts as t squared.
RECENCY = 3
# Each lane needs items enough to draw negatives from.
FEWEST_IN_A_LANE, MOST_LANES = 100, 64
_AVERAGED = ("users", "items", "biases")


class BPRLearner:
    def __init__(
        self, pairs: Sparse, users: Array, items: Array, learning_rate: float, l2: float, negatives: int
    ) -> None:
        self._pairs, self._settings = pairs, Settings(RATE_OVER_ADAMS * learning_rate, float(l2), negatives)
        self._users, self._items = np.flatnonzero(row_sizes(pairs)), np.unique(pairs.indices)
        self._lanes = max(1, min(max(2, thread_count()), MOST_LANES, len(self._items) // FEWEST_IN_A_LANE))
        squares = (np.ones(len(table), np.float32) for table in (users, items))
        self._tables = Tables(users, items, np.zeros(len(items), np.float32), *squares)
        self._means = {name: getattr(self._tables, name).copy() for name in _AVERAGED}
        self._epochs = 0

    def run_epoch(self, rng: np.random.Generator, when: str) -> None:
        seeds = rng.integers(2**64, size=(self._lanes, self._lanes), dtype=np.uint64)
        orders = rng.permutation(self._users), rng.permutation(self._items)
        bpr_epoch(self._pairs.indptr, self._pairs.indices, *orders, seeds, self._tables, self._settings)
        kept, self._epochs = self._epochs / (self._epochs + RECENCY), self._epochs + 1
        for name, mean in self._means.items():
            if not blend(mean.reshape(-1), getattr(self._tables, name).reshape(-1), kept) < LARGEST_WEIGHT**2:
                raise diverged(f"the weights grew without bound in {when}")

    def vectors(self) -> tuple[Array, Array]:
        """The bias is one more coordinate, on which every user has a 1."""
        users, items, biases = self._means.values()
        return np.column_stack([users, np.ones(len(users), np.float32)]), np.column_stack([items, biases])

    def weights(self) -> Arrays:
        return {name: mean.copy() for name, mean in self._means.items()}

    def set_weights(self, weights: Mapping[str, Array]) -> None:
        self._means = {name: weights[name].copy() for name in _AVERAGED}

    def momentum(self) -> Arrays:
        return self._tables._asdict() | {"epochs": np.array(self._epochs)}

    def set_momentum(self, momentum: Mapping[str, Array]) -> None:
        self._tables = Tables(*(momentum[name] for name in Tables._fields))
        self._epochs = int(momentum["epochs"])
