from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from warmstart.arrays import row_sizes
from warmstart.models.neural.embedding.config import EmbeddingConfig
from warmstart.models.neural.embedding.fitting import FitPass
from warmstart.models.neural.embedding.fold_in import Embeddings
from warmstart.models.neural.embedding.tower_network import TowerFactors
from warmstart.training.attention import Edges, NeighbourAttention
from warmstart.training.factors import BiasedFactors
from warmstart.training.layers import Dense, NodeDropout, Perceptron
from warmstart.training.operators import gather
from warmstart.training.sampling import PairBatch

BIAS_SCALE = 0.3
"""It brings an item's bias to the size of its other coordinates."""


def factorised(fit: FitPass) -> Embeddings:
    """The tables start from a factorisation with `mf`'s defaults, since the perceptron learns them slowly by itself."""
    options = EmbeddingConfig(dim=fit.config.dim, batch_size=fit.config.batch_size, fold_in=fit.config.fold_in)

    def learn() -> Embeddings:
        network = BiasedFactors(*fit.random_vectors(options.dim, 0.01), "bce", options.l2)
        replace(fit, config=options).train("factorisation", network, options.learning_rate)
        users, items = network.vectors()
        items[:, -2] = BIAS_SCALE * (items[:, -1] - items[:, -1].mean())
        return Embeddings(users[:, :-1], items[:, :-1])

    return fit.trainer.cached(("factorisation", options), learn)


class _Aggregation(NamedTuple):
    """It holds the attention-weighted sums over a whole graph, and the weights needed to leave an edge out."""

    edges: Edges
    members: Tensor
    weights: Tensor
    sums: Tensor

    def without(self, centres: Tensor, members: Tensor) -> Tensor:
        """Return each centre's sum without one member: (sum - weight * member) / (1 - weight)."""
        share = gather(self.weights, self.edges.find(centres, members))[..., None]
        return (gather(self.sums, centres) - share * gather(self.members, members)) / (1 - share).clamp_min(1e-3)

    def each_without_one(self, rng: np.random.Generator) -> Tensor:
        """Return every centre's sum without one of its members, who is drawn at random."""
        matrix, device = self.edges.matrix, self.sums.device
        centres = np.flatnonzero(sizes := row_sizes(matrix))
        members = matrix.indices[matrix.indptr[centres] + rng.integers(sizes[centres])].astype(np.int64)
        rows, columns = (torch.from_numpy(each).to(device) for each in (centres, members))
        return self.sums.index_copy(0, rows, self.without(rows, columns))


class _Aggregator(torch.nn.Module):
    """It computes ReLU(W (own ; the attention-weighted sum of the members))."""

    def __init__(self, edges: Edges, width: int, rng: np.random.Generator) -> None:
        super().__init__()
        self._edges = edges
        self.attention, self.join = NeighbourAttention(width, rng), Dense(2 * width, width, rng)

    def attend(self, centres: Tensor, members: Tensor) -> _Aggregation:
        weights = self.attention.weights(self._edges, centres, members)
        return _Aggregation(self._edges, members, weights, self._edges.weighted_sums(weights, members))

    def forward(self, own: Tensor, sums: Tensor) -> Tensor:
        joined: Tensor = self.join(torch.cat([own, sums], dim=1))
        return joined.relu()


class _LatentFactors(NamedTuple):
    history: _Aggregation
    item_users: _Aggregation
    item_space: Tensor
    """This is the paper's item-space factor of each user, and the next is the sum of their friends' such factors."""
    social_space: Tensor


class GraphRecNetwork(TowerFactors):
    def __init__(self, fit: FitPass, start: Embeddings, dropout: float, node_dropout: float) -> None:
        super().__init__(*start, "bce", fit.config.l2)
        data, width, rng = fit.data, fit.config.dim, fit.rng("layers")
        self.item_aggregation, self.user_aggregation, self.social_aggregation = (
            _Aggregator(Edges(matrix, fit.device), width, rng)
            for matrix in (data.interactions, data.audiences, data.friends)
        )
        self.item_opinion, self.user_opinion = (
            torch.nn.Sequential(Dense(width, width, rng), Perceptron([width, width], rng)) for _ in range(2)
        )
        self.user_input, self.item_input = Dense(width, width, rng), Dense(width, width, rng)
        self.perceptron = Perceptron([width, max(1, width // 4), 1], rng, dropout)
        # Otherwise the first steps push every hidden unit down towards the base rate, and most never recover.
        torch.nn.init.constant_(self.perceptron.layers[-1].bias, -np.log(fit.config.negatives))
        self._rng, self._node_dropout = fit.rng("users left out"), NodeDropout(node_dropout, fit.rng("node dropout"))

    def encode(self) -> tuple[Tensor, Tensor]:
        _, item_users, item_space, social_space = self._factors()
        return self._user_parts(item_space, social_space), self._item_parts(self.items, item_users.sums)

    def scores(self, batch: PairBatch) -> Tensor:
        factors, users, observed = self._factors(), batch.users, batch.items[:, 0]
        item_space = self.item_aggregation(gather(self.users, users), factors.history.without(users, observed))
        positives = self._item_parts(gather(self.items, observed), factors.item_users.without(observed, users))
        # Negatives lose a user too. Otherwise an empty audience would give a positive with one user away.
        thinned = factors.item_users.each_without_one(self._rng)
        negatives = gather(self._item_parts(self.items, thinned), batch.items[:, 1:])
        items = torch.cat([positives[:, None], negatives], dim=1)
        return self.through_tower(self._user_parts(item_space, gather(factors.social_space, users)), items)

    def _factors(self) -> _LatentFactors:
        history = self.item_aggregation.attend(self.users, self._node_dropout(self.item_opinion(self.items)))
        item_users = self.user_aggregation.attend(self.items, self._node_dropout(self.user_opinion(self.users)))
        item_space = self.item_aggregation(self.users, history.sums)
        social_space = self.social_aggregation.attend(self.users, self._node_dropout(item_space)).sums
        return _LatentFactors(history, item_users, item_space, social_space)

    def _user_parts(self, item_space: Tensor, social_space: Tensor) -> Tensor:
        parts: Tensor = self.user_input(self.social_aggregation(item_space, social_space))
        return parts

    def _item_parts(self, items: Tensor, item_users: Tensor) -> Tensor:
        parts: Tensor = self.item_input(self.user_aggregation(items, item_users))
        return parts
