"""Every model that scores by a dot product builds on this network."""

import numpy as np
import torch
from torch import Tensor

from warmstart.arrays import Array
from warmstart.training.losses import LOSSES, bce, squared_rows
from warmstart.training.operators import gather, pair_scores, to_numpy
from warmstart.training.sampling import PairBatch


class Factors(torch.nn.Module):
    """The parameters are a user and an item embedding table. Subclasses transform them in `encode`."""

    def __init__(self, users: Array, items: Array, loss: str, l2: float) -> None:
        super().__init__()
        self.users = torch.nn.Parameter(torch.tensor(users, dtype=torch.float32))
        self.items = torch.nn.Parameter(torch.tensor(items, dtype=torch.float32))
        self._loss = LOSSES[loss]
        self._l2 = l2

    def encode(self) -> tuple[Tensor, Tensor]:
        """Return the user and item vectors whose dot products are the scores."""
        return self.users, self.items

    def forward(self, batch: PairBatch) -> Tensor:
        return self.loss(self.scores(batch), batch)

    def scores(self, batch: PairBatch) -> Tensor:
        return pair_scores(*self.encode(), batch.users, batch.items)

    def loss(self, scores: Tensor, batch: PairBatch) -> Tensor:
        return self._loss(scores, batch.has_negatives) + self.penalty(batch)

    def penalty(self, batch: PairBatch) -> Tensor:
        """Return the L2 penalty on the embeddings that the batch touched."""
        norms = squared_rows(self.users, batch.users) + squared_rows(self.items, batch.items) / batch.items.shape[1]
        return self._l2 * norms / len(batch.users)

    def nodes(self) -> Tensor:
        """Return both tables as one, with the users first."""
        return torch.cat([self.users, self.items])

    def split(self, nodes: Tensor) -> tuple[Tensor, Tensor]:
        users, items = torch.split(nodes, [len(self.users), len(self.items)])
        return users, items

    @torch.no_grad()
    def vectors(self) -> tuple[Array, Array]:
        users, items = self.encode()
        return np.array(to_numpy(users)), np.array(to_numpy(items))


class BiasedFactors(Factors):
    """Each item has a bias, which is one more coordinate on which every user has a 1.

    The users' biases and the global one move no list, so only training has them. They cancel in BPR.
    """

    def __init__(self, users: Array, items: Array, loss: str, l2: float) -> None:
        super().__init__(users, items, loss, l2)
        self.bias = torch.nn.Parameter(torch.zeros(len(items), 1))
        self.user_bias, self.global_bias = (torch.nn.Parameter(torch.zeros(size, 1)) for size in (len(users), 1))

    def encode(self) -> tuple[Tensor, Tensor]:
        ones = self.users.new_ones(len(self.users), 1)
        return torch.cat([self.users, ones], dim=1), torch.cat([self.items, self.bias], dim=1)

    def scores(self, batch: PairBatch) -> Tensor:
        """The bias is added separately, since rows of an odd width straddle cache lines."""
        biases = gather(self.bias.view(-1), batch.items)
        if self._loss is bce:
            biases = biases + (gather(self.user_bias, batch.users) + self.global_bias)
        return pair_scores(self.users, self.items, batch.users, batch.items) + biases
