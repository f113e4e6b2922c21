"""A training batch holds observed pairs, each with sampled negatives: items that its user lacks."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from warmstart.arrays import Array, Sparse, row_numbers
from warmstart.kernels.sampling import absent_columns

# A steady number of steps keeps one learning rate right for data of any size, and whole-graph propagation linear.
STEPS_PER_EPOCH = 16
SMALLEST_BATCH, LARGEST_BATCH = 32, 2**20


class PairBatch(NamedTuple):
    users: Tensor
    items: Tensor
    """Column 0 is the observed item; the rest are negatives."""
    has_negatives: Tensor
    """This is 0 for a user who has every item, whose negatives are placeholders, and otherwise 1."""


class PairSampler:
    """The pairs are shuffled, and their negatives drawn again, for every epoch.

    Negatives come from items that somebody has: the rest of a large catalogue would only dilute them.
    """

    def __init__(self, interactions: Sparse, negatives: int, batch_size: int) -> None:
        self._pool, self._positions = np.unique(interactions.indices.astype(np.int64), return_inverse=True)
        self._indptr, self._users = interactions.indptr, row_numbers(interactions).astype(np.int64)
        self._negatives = negatives
        self._batch_size = steady_batch_size(interactions.nnz, batch_size)

    def epoch(self, rng: np.random.Generator, device: torch.device) -> Iterator[PairBatch]:
        for pairs in shuffled_batches(len(self._users), self._batch_size, rng):
            users = self._users[pairs]
            uniform = rng.random((len(pairs), self._negatives))
            negatives = absent_columns(self._indptr, self._positions, len(self._pool), users, uniform)
            yield self._batch(pairs, negatives, device)

    def _batch(self, pairs: Array, drawn: Array, device: torch.device) -> PairBatch:
        items = self._pool[np.column_stack([self._positions[pairs], drawn])]
        has_negatives = (drawn[:, -1:] >= 0).astype(np.float32)
        return PairBatch(*(torch.from_numpy(part).to(device) for part in (self._users[pairs], items, has_negatives)))


def steady_batch_size(count: int, chosen: int) -> int:
    return chosen or min(max(-(-count // STEPS_PER_EPOCH), SMALLEST_BATCH), LARGEST_BATCH)


def shuffled_batches(count: int, size: int, rng: np.random.Generator) -> Iterator[Array]:
    """Each batch is sorted, so that one user's rows are visited together."""
    order = rng.permutation(count)
    return (np.sort(order[start : start + size]) for start in range(0, count, size))


def sample_distinct(indices: Tensor, most: int, rng: np.random.Generator) -> Tensor:
    """Return the distinct `indices`, or a random `most` of them."""
    distinct: Tensor = indices.unique()
    return distinct[torch.from_numpy(rng.permutation(len(distinct))[:most]).to(distinct.device)]
