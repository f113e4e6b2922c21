from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from warmstart.models.neural.embedding.fitting import FitPass
from warmstart.models.neural.embedding.tower_network import TowerFactors
from warmstart.models.neural.graphrec.model import GraphRecConfig
from warmstart.training.attention import Attention, Edges
from warmstart.training.layers import Dense, Perceptron
from warmstart.training.operators import gather
from warmstart.training.sampling import PairBatch


class _Gathered(NamedTuple):
    """One attention over a whole graph, with what it takes to leave an edge out afterwards."""

    edges: Edges
    members: Tensor
    weights: Tensor
    sums: Tensor

    def without(self, centres: Tensor, members: Tensor) -> Tensor:
        """The centres' sums as they would be with one member gone: its term is removed, and the rest scaled up."""
        share = gather(self.weights, self.edges.find(centres, members))[..., None]
        return (gather(self.sums, centres) - share * gather(self.members, members)) / (1 - share).clamp_min(1e-3)


class _Aggregator(torch.nn.Module):
    """ReLU(W (own ; attention over the members))."""

    def __init__(self, edges: Edges, width: int, rng: np.random.Generator) -> None:
        super().__init__()
        self._edges = edges
        self.attention, self.join = Attention(width, rng), Dense(2 * width, width, rng)

    def attend(self, centres: Tensor, members: Tensor) -> _Gathered:
        weights = self.attention.weights(self._edges, centres, members)
        return _Gathered(self._edges, members, weights, self._edges.weighted_sums(weights, members))

    def forward(self, own: Tensor, sums: Tensor) -> Tensor:
        joined: Tensor = self.join(torch.cat([own, sums], dim=1))
        return joined.relu()


class _Hops(NamedTuple):
    history: _Gathered
    audiences: _Gathered
    tastes: Tensor
    """Each user as their items describe them: the paper's item-space factor."""
    circles: Tensor


class GraphRecNetwork(TowerFactors):
    def __init__(self, current: FitPass, config: GraphRecConfig) -> None:
        super().__init__(*current.random_vectors(config.dim, 0.1), "bce", config.l2)
        data, width, rng = current.data, config.dim, current.rng("layers")
        self.history, self.audience, self.circle = (
            _Aggregator(Edges(matrix, current.device), width, rng)
            for matrix in (data.interactions, data.audiences, data.friends)
        )
        self.item_opinion, self.user_opinion = (
            torch.nn.Sequential(Dense(width, width, rng), Perceptron([width, width], rng)) for _ in range(2)
        )
        self.of_users, self.of_items = Dense(width, width, rng), Dense(width, width, rng)
        self.perceptron = Perceptron([width, max(1, width // 4), 1], rng, config.dropout)

    def encode(self) -> tuple[Tensor, Tensor]:
        hops = self._hops()
        return self._user_parts(hops.tastes, hops.circles), self._item_parts(self.items, hops.audiences.sums)

    def scores(self, batch: PairBatch) -> Tensor:
        hops, users, observed = self._hops(), batch.users, batch.items[:, 0]
        tastes = self.history(gather(self.users, users), hops.history.without(users, observed))
        positives = self._item_parts(gather(self.items, observed), hops.audiences.without(observed, users))
        negatives = gather(self._item_parts(self.items, hops.audiences.sums), batch.items[:, 1:])
        items = torch.cat([positives[:, None], negatives], dim=1)
        return self.through_tower(self._user_parts(tastes, gather(hops.circles, users)), items)

    def _hops(self) -> _Hops:
        history = self.history.attend(self.users, self.item_opinion(self.items))
        audiences = self.audience.attend(self.items, self.user_opinion(self.users))
        tastes = self.history(self.users, history.sums)
        return _Hops(history, audiences, tastes, self.circle.attend(self.users, tastes).sums)

    def _user_parts(self, tastes: Tensor, circles: Tensor) -> Tensor:
        parts: Tensor = self.of_users(self.circle(tastes, circles))
        return parts

    def _item_parts(self, items: Tensor, audiences: Tensor) -> Tensor:
        parts: Tensor = self.of_items(self.audience(items, audiences))
        return parts
