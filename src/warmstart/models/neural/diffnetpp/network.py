from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from warmstart.arrays import row_sizes
from warmstart.models.neural.embedding.fitting import FitPass
from warmstart.training.attention import Edges, NeighbourAttention
from warmstart.training.factors import Factors


class _DiffusionGraphs(NamedTuple):
    friends: Edges
    history: Edges
    item_users: Edges
    empty: Tensor
    """Its two columns say whether each user lacks friends, and whether they lack items."""


class _DiffusionLayer(torch.nn.Module):
    def __init__(self, width: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.influence, self.interest, self.mix, self.item_interest = (NeighbourAttention(width, rng) for _ in range(4))

    def forward(self, graphs: _DiffusionGraphs, users: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        branches = self.influence(graphs.friends, users, users), self.interest(graphs.history, users, items)
        scores = torch.cat([self.mix.paired_scores(users, branch) for branch in branches], dim=1)
        # The mask is finite, so that a user with neither gets equal shares of two zero vectors, and not NaN.
        shares = scores.masked_fill(graphs.empty, -1e30).softmax(dim=1)
        mixed = shares[:, :1] * branches[0] + shares[:, 1:] * branches[1]
        return users + mixed, items + self.item_interest(graphs.item_users, items, users)


class DiffNetPPNetwork(Factors):
    def __init__(self, fit: FitPass, layers: int) -> None:
        super().__init__(*fit.random_vectors(fit.config.dim, 0.01), "bpr", fit.config.l2)
        data, device, rng = fit.data, fit.device, fit.rng("layers")
        empty = torch.from_numpy(np.column_stack([row_sizes(data.friends), data.activity]) == 0).to(device)
        history, item_users = Edges(data.interactions, device), Edges(data.audiences, device)
        self._graphs = _DiffusionGraphs(Edges(data.friends, device), history, item_users, empty)
        self.layers = torch.nn.ModuleList(_DiffusionLayer(fit.config.dim, rng) for _ in range(layers))

    def encode(self) -> tuple[Tensor, Tensor]:
        states: list[tuple[Tensor, Tensor]] = [(self.users, self.items)]
        for layer in self.layers:
            states.append(layer(self._graphs, *states[-1]))
        users, items = zip(*states, strict=True)
        return torch.cat(users, dim=1), torch.cat(items, dim=1)
