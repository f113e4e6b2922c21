from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from warmstart.arrays import Array, Sparse, inverse, row_numbers, row_sizes, scale_rows
from warmstart.training.layers import Dense
from warmstart.training.operators import SparseOperator
from warmstart.training.sampling import shuffled_batches, steady_batch_size

# A batch's logits are dense, users by items, so their number is bounded.
MAX_LOGITS = 2**24


class RowSampler:
    """It yields batches of whole rows, of the users who have items."""

    def __init__(self, interactions: Sparse, batch_size: int) -> None:
        self._rows = interactions[row_sizes(interactions) > 0]
        limit = max(1, MAX_LOGITS // interactions.shape[1])
        self._batch_size = batch_size or min(steady_batch_size(self._rows.shape[0], 0), limit)

    def epoch(self, rng: np.random.Generator, device: torch.device) -> Iterator[Sparse]:
        return (self._rows[users] for users in shuffled_batches(self._rows.shape[0], self._batch_size, rng))


class VAECFNetwork(torch.nn.Module):
    rows_seen: Tensor
    """The weight of the KL term rises with it, so it is part of a snapshot."""

    def __init__(
        self,
        interactions: Sparse,
        rng: np.random.Generator,
        *,
        hidden: int,
        dim: int,
        dropout: float,
        beta: float,
        anneal_epochs: int,
    ) -> None:
        super().__init__()
        users, items = int(np.count_nonzero(row_sizes(interactions))), interactions.shape[1]
        self._rows_to_anneal = anneal_epochs * users
        self.register_buffer("rows_seen", torch.zeros(1, dtype=torch.int64))
        self.encoder, self.output = Dense(items, hidden, rng), Dense(hidden, items, rng)
        self.mean, self.log_variance = Dense(hidden, dim, rng), Dense(hidden, dim, rng)
        self.decoder = Dense(dim, hidden, rng)
        self._dropout, self._beta, self._rng = dropout, beta, rng

    def forward(self, rows: Sparse) -> Tensor:
        device = self.encoder.bias.device
        self.rows_seen += rows.shape[0]
        beta = self._beta * min(1, int(self.rows_seen) / self._rows_to_anneal)
        inputs = scale_rows(rows, inverse(row_sizes(rows), 0.5))
        inputs.data *= (self._rng.random(rows.nnz) >= self._dropout) / (1 - self._dropout)
        hidden = (SparseOperator(inputs, device).times(self.encoder.weight) + self.encoder.bias).tanh()
        mean, log_variance = self.mean(hidden), self.log_variance(hidden)
        noise = torch.from_numpy(self._rng.standard_normal(mean.shape, np.float32)).to(device)
        logits = self.output(self.decoder(mean + (log_variance / 2).exp() * noise).tanh())

        observed = torch.from_numpy(row_numbers(rows) * np.int64(rows.shape[1]) + rows.indices).to(device)
        likelihood = logits.log_softmax(dim=1).flatten().index_select(0, observed).sum()
        divergence = (log_variance.exp() + mean.square() - 1 - log_variance).sum() / 2
        loss: Tensor = (beta * divergence - likelihood) / rows.shape[0]
        return loss

    def arrays(self) -> list[Array]:
        return [part for layer in (self.encoder, self.mean, self.decoder, self.output) for part in layer.arrays()]
