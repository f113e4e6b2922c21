"""A compiled Adagrad trains matrix factorisation under the BPR loss."""

from collections.abc import Mapping

import numpy as np

from warmstart.arrays import Array, Arrays, Sparse, row_sizes
from warmstart.compute.threads import thread_count
from warmstart.kernels.bpr import BPRSettings, BPRTables, train_epoch, update_mean
from warmstart.kernels.walks import aligned_zeros
from warmstart.training.learners import LARGEST_WEIGHT, diverged

# Adagrad's steps shrink as it goes, so its rate is this many times Adam's. One range of rates then suits both.
RATE_OVER_ADAMS = 250
# Large steps learn quickly but jitter, so the model is a mean over the epochs, in which epoch t counts as t squared.
AVERAGING_POWER = 3
# Each partition needs enough items to draw negatives from.
MIN_PARTITION_ITEMS, MAX_PARTITIONS = 100, 64
# A sound fit's vectors have a mean square of a few units, since a score is a logit.
BLOWN_UP_SQUARE = 1000
_AVERAGED = ("users", "items", "biases")


class BPRLearner:
    def __init__(
        self, pairs: Sparse, users: Array, items: Array, learning_rate: float, l2: float, negatives: int
    ) -> None:
        self._pairs, self._settings = pairs, BPRSettings(RATE_OVER_ADAMS * learning_rate, float(l2), negatives)
        self._users, self._items = np.flatnonzero(row_sizes(pairs)), np.unique(pairs.indices)
        self._partitions = max(1, min(max(2, thread_count()), MAX_PARTITIONS, len(self._items) // MIN_PARTITION_ITEMS))
        squares = (np.ones(len(table), np.float32) for table in (users, items))
        self._tables = BPRTables(_in_strips(users), _in_strips(items), np.zeros(len(items), np.float32), *squares)
        self._means = {name: getattr(self._tables, name).copy() for name in _AVERAGED}
        self._epochs, self._width = 0, users.shape[1]

    def run_epoch(self, rng: np.random.Generator, when: str) -> bool:
        seeds = rng.integers(2**64, size=(self._partitions, self._partitions), dtype=np.uint64)
        orders = rng.permutation(self._users), rng.permutation(self._items)
        train_epoch(self._pairs.indptr, self._pairs.indices, *orders, seeds, self._tables, self._settings)
        kept, self._epochs = self._epochs / (self._epochs + AVERAGING_POWER), self._epochs + 1
        for name, mean in self._means.items():
            if not update_mean(mean.reshape(-1), getattr(self._tables, name).reshape(-1), kept) < LARGEST_WEIGHT**2:
                raise diverged(f"the weights grew without bound in {when}")
        items = self._means["items"]
        return bool(np.vdot(items, items) > BLOWN_UP_SQUARE * len(self._items))

    def vectors(self) -> tuple[Array, Array]:
        """The bias is one more coordinate, on which every user has a 1."""
        users, items, biases = self._means.values()
        users, items = users[:, : self._width], items[:, : self._width]
        return np.column_stack([users, np.ones(len(users), np.float32)]), np.column_stack([items, biases])

    def weights(self) -> Arrays:
        return {name: mean.copy() for name, mean in self._means.items()}

    def set_weights(self, weights: Mapping[str, Array]) -> None:
        self._means = {name: weights[name].copy() for name in _AVERAGED}

    def optimiser_state(self) -> Arrays:
        return self._tables._asdict() | {"epochs": np.array(self._epochs)}

    def set_optimiser_state(self, arrays: Mapping[str, Array]) -> None:
        self._tables = BPRTables(*(arrays[name] for name in BPRTables._fields))
        self._epochs = int(arrays["epochs"])


def _in_strips(table: Array) -> Array:
    padded = aligned_zeros(*table.shape)
    padded[:, : table.shape[1]] = table
    return padded
