from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from warmstart.arrays import Sparse, inverse, row_numbers, row_sizes, scale_rows
from warmstart.models.neural.vaecf.model import VAECFConfig, VAEWeights
from warmstart.training.layers import Dense
from warmstart.training.operators import SparseOperator
from warmstart.training.sampling import shuffled_batches, steady_batch_size

# A batch's logits are dense, users by items, so their number is bounded.
MOST_LOGITS = 2**24


class RowSampler:
    """Whole rows of the users who have items."""

    def __init__(self, interactions: Sparse, config: VAECFConfig) -> None:
        self._rows = interactions[row_sizes(interactions) > 0]
        fitting = max(1, MOST_LOGITS // interactions.shape[1])
        self._batch_size = config.batch_size or min(steady_batch_size(self._rows.shape[0], 0), fitting)

    def epoch(self, rng: np.random.Generator, device: torch.device) -> Iterator[Sparse]:
        return (self._rows[users] for users in shuffled_batches(self._rows.shape[0], self._batch_size, rng))


class VAECFNetwork(torch.nn.Module):
    rows_seen: Tensor
    """The weight of the KL term rises with it, so it is part of a snapshot."""

    def __init__(self, interactions: Sparse, config: VAECFConfig, rng: np.random.Generator) -> None:
        super().__init__()
        users, items = int(np.count_nonzero(row_sizes(interactions))), interactions.shape[1]
        self._rows_to_anneal = config.anneal_epochs * users
        self.register_buffer("rows_seen", torch.zeros(1, dtype=torch.int64))
        self.entry, self.exit = Dense(items, config.hidden, rng), Dense(config.hidden, items, rng)
        self.mean, self.log_variance = Dense(config.hidden, config.dim, rng), Dense(config.hidden, config.dim, rng)
        self.expand = Dense(config.dim, config.hidden, rng)
        self._dropout, self._beta, self._rng = config.dropout, config.beta, rng

    def forward(self, rows: Sparse) -> Tensor:
        device = self.entry.bias.device
        self.rows_seen += rows.shape[0]
        beta = self._beta * min(1, int(self.rows_seen) / self._rows_to_anneal)
        inputs = scale_rows(rows, inverse(row_sizes(rows), 0.5))
        inputs.data *= (self._rng.random(rows.nnz) >= self._dropout) / (1 - self._dropout)
        hidden = (SparseOperator(inputs, device).times(self.entry.weight) + self.entry.bias).tanh()
        mean, log_variance = self.mean(hidden), self.log_variance(hidden)
        noise = torch.from_numpy(self._rng.standard_normal(mean.shape, np.float32)).to(device)
        logits = self.exit(self.expand(mean + (log_variance / 2).exp() * noise).tanh())

        observed = torch.from_numpy(row_numbers(rows) * np.int64(rows.shape[1]) + rows.indices).to(device)
        likelihood = logits.log_softmax(dim=1).flatten().index_select(0, observed).sum()
        divergence = (log_variance.exp() + mean.square() - 1 - log_variance).sum() / 2
        loss: Tensor = (beta * divergence - likelihood) / rows.shape[0]
        return loss

    def coder(self) -> VAEWeights:
        return VAEWeights(
            *(part for layer in (self.entry, self.mean, self.expand, self.exit) for part in layer.arrays())
        )
