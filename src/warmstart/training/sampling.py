"""Training batches: observed pairs, each with items that its user lacks."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from warmstart.arrays import Sparse, row_numbers
from warmstart.kernels.sampling import absent_columns

# A steady number of steps keeps one learning rate right for data of any size, and whole-graph propagation linear.
STEPS_PER_EPOCH = 16
SMALLEST_BATCH, LARGEST_BATCH = 32, 2**18


class PairBatch(NamedTuple):
    users: Tensor
    items: Tensor
    """Column 0 is the observed item; the rest are negatives."""
    has_negatives: Tensor
    """0 for a user who has every item, whose negatives are placeholders; otherwise 1."""


class PairSampler:
    """Shuffles the pairs and redraws their negatives for every epoch.

    Negatives come from items that somebody has: the rest of a large catalogue would only dilute them.
    """

    def __init__(self, interactions: Sparse, negatives: int, batch_size: int | None) -> None:
        self._pool, self._positions = np.unique(interactions.indices, return_inverse=True)
        self._indptr, self._users = interactions.indptr, row_numbers(interactions).astype(np.int64)
        self._negatives = negatives
        steady = -(-interactions.nnz // STEPS_PER_EPOCH)
        self._batch_size = batch_size or min(max(steady, SMALLEST_BATCH), LARGEST_BATCH)

    def epoch(self, rng: np.random.Generator, device: torch.device) -> Iterator[PairBatch]:
        order = rng.permutation(len(self._users))
        for start in range(0, len(order), self._batch_size):
            # Sorted, so that one user's rows are visited together.
            pairs = np.sort(order[start : start + self._batch_size])
            users = self._users[pairs]
            uniform = rng.random((len(pairs), self._negatives))
            negatives = absent_columns(self._indptr, self._positions, len(self._pool), users, uniform)
            items = self._pool[np.column_stack([self._positions[pairs], negatives])].astype(np.int64)
            has_negatives = (negatives[:, :1] >= 0).astype(np.float32)
            yield PairBatch(*(torch.from_numpy(part).to(device) for part in (users, items, has_negatives)))
