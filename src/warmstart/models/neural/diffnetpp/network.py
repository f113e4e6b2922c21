from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from warmstart.arrays import row_sizes
from warmstart.models.neural.diffnetpp.model import DiffNetPPConfig
from warmstart.models.neural.embedding.fitting import FitPass
from warmstart.training.attention import Attention, Edges
from warmstart.training.factors import Factors


class _Graphs(NamedTuple):
    friends: Edges
    history: Edges
    audiences: Edges
    empty: Tensor
    """For each user, whether they lack friends, and whether they lack items."""


class _Layer(torch.nn.Module):
    def __init__(self, width: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.influence, self.interest, self.mix, self.audience = (Attention(width, rng) for _ in range(4))

    def forward(self, graphs: _Graphs, users: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        branches = self.influence(graphs.friends, users, users), self.interest(graphs.history, users, items)
        scores = torch.cat([self.mix.paired_scores(users, branch) for branch in branches], dim=1)
        # Finite, so that a user with neither gets equal shares of two zero vectors, and not NaN.
        shares = scores.masked_fill(graphs.empty, -1e30).softmax(dim=1)
        mixed = shares[:, :1] * branches[0] + shares[:, 1:] * branches[1]
        return users + mixed, items + self.audience(graphs.audiences, items, users)


class DiffNetPPNetwork(Factors):
    def __init__(self, current: FitPass, config: DiffNetPPConfig) -> None:
        super().__init__(*current.random_vectors(config.dim, 0.01), "bpr", config.l2)
        data, device, rng = current.data, current.device, current.rng("layers")
        empty = torch.from_numpy(np.column_stack([row_sizes(data.friends), data.activity]) == 0).to(device)
        history, audiences = Edges(data.interactions, device), Edges(data.audiences, device)
        self._graphs = _Graphs(Edges(data.friends, device), history, audiences, empty)
        self.layers = torch.nn.ModuleList(_Layer(config.dim, rng) for _ in range(config.layers))

    def encode(self) -> tuple[Tensor, Tensor]:
        states: list[tuple[Tensor, Tensor]] = [(self.users, self.items)]
        for layer in self.layers:
            states.append(layer(self._graphs, *states[-1]))
        users, items = zip(*states, strict=True)
        return torch.cat(users, dim=1), torch.cat(items, dim=1)
