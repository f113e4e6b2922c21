from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from warmstart.data.dataset import Dataset
from warmstart.kernels.sampling import social_columns
from warmstart.training.factors import BiasedFactors
from warmstart.training.sampling import PairBatch, PairSampler, shuffled_batches


class SocialBatch(NamedTuple):
    pairs: PairBatch
    """Column 1 of its items is one that only friends have; the negatives after it avoid the friends' items too."""
    friend_counts: Tensor
    """It counts the friends who have that item. It is 0 where there is no such item, and the column is padding."""


class SocialSampler(PairSampler):
    def __init__(self, data: Dataset, negatives: int, batch_size: int) -> None:
        super().__init__(data.interactions, negatives, batch_size)
        self._friends = data.friends

    def epoch(self, rng: np.random.Generator, device: torch.device) -> Iterator[SocialBatch]:  # type: ignore[override]
        # The whole epoch is drawn at once, so that each user's friends' items are gathered once and never stored.
        uniform = rng.random((len(self._users), 1 + self._negatives))
        friends = self._friends.indptr, self._friends.indices
        drawn, friend_counts = social_columns(self._indptr, self._positions, len(self._pool), *friends, uniform)
        for pairs in shuffled_batches(len(self._users), self._batch_size, rng):
            counts = torch.from_numpy(friend_counts[pairs, None]).to(device)
            yield SocialBatch(self._batch(pairs, drawn[pairs], device), counts)


class SBPRNetwork(BiasedFactors):
    def forward(self, batch: SocialBatch) -> Tensor:  # type: ignore[override]
        own, social, rest = self.scores(batch.pairs).tensor_split([1, 2], dim=1)
        has_social = batch.friend_counts > 0
        above_social = softplus((social - own) / (1 + batch.friend_counts)) * has_social
        above_rest = softplus(rest - torch.where(has_social, social, own)) * batch.pairs.has_negatives
        return above_social.mean() + above_rest.mean() + self.penalty(batch.pairs)
