"""Fine-tuning trains the network to rank items, with the BPR loss."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from warmstart.arrays import Array
from warmstart.data.dataset import Dataset
from warmstart.kernels.sampling import absent_columns
from warmstart.models.neural.ptgnn.config import PTGNNConfig
from warmstart.models.neural.ptgnn.graph import Targets
from warmstart.models.neural.ptgnn.masking import NeighbourMasking, batches, first_of_each
from warmstart.models.neural.ptgnn.network import PTGNNNetwork
from warmstart.models.neural.ptgnn.objective import Episodes
from warmstart.models.neural.ptgnn.tensors import take, tensor_like
from warmstart.models.neural.ptgnn.trees import NO_NODE
from warmstart.training.operators import pair_scores

POSITIVES = 32
# Beside learned item vectors, the paper's pairs only keep the encoding of new items in step, at three trees each.
BATCHES_PER_PAIR_BATCH = 4


class ItemEmbeddings(torch.nn.Module):
    """Each trained item has a vector and a bias of its own."""

    def __init__(self, vectors: Array, popularity: Array) -> None:
        super().__init__()
        self.vectors = torch.nn.Parameter(torch.tensor(vectors, dtype=torch.float32))
        self.biases = torch.nn.Parameter(torch.tensor(np.log1p(popularity), dtype=torch.float32))


class FineTuningTask:
    def __init__(
        self,
        data: Dataset,
        masking: NeighbourMasking,
        network: PTGNNNetwork,
        embeddings: ItemEmbeddings | None,
        config: PTGNNConfig,
    ) -> None:
        self._masking, self._network, self._items, self._config = masking, network, embeddings, config
        self._graph = masking.graph
        self._indptr = data.interactions.indptr
        self._pool, self._positions = np.unique(data.interactions.indices, return_inverse=True)
        self._users, self._interactions = np.flatnonzero(data.activity), data.interactions
        # Without its label, a node with one edge has an empty tree: a user's says nothing, and an item's gives it away.
        self._can_pair = (data.activity > 1) & (masking.interactions.degrees[: len(data.users)] > 0)

    def epoch(self, rng: np.random.Generator, device: torch.device) -> Iterator[Episodes]:
        pairs = (self.encoded_pairs(users, rng) for users in batches(np.flatnonzero(self._can_pair), rng))
        if self._items is None:
            yield from pairs
            return
        for number, users in enumerate(batches(self._users, rng)):
            yield self.against_item_embeddings(users, self._items, rng)
            yield from islice(pairs, int(number % BATCHES_PER_PAIR_BATCH == 0))

    def encoded_pairs(self, users: Array, rng: np.random.Generator) -> Episodes:
        """The paper's loss encodes a user, a positive and a negative item, each without the edge to be predicted.

        A user is also set against the batch's other negatives, which need no further tree.
        """
        graph, limit = self._graph, 2 * self._graph.shots
        positives = self._masking.interactions.draw(users, 1, rng)[:, 0]
        negatives = self._pool[rng.integers(len(self._pool), size=len(users))]
        lacked = 1 - self._interactions[users][:, negatives].toarray()
        shares = (lacked / np.maximum(1, lacked.sum(axis=1, keepdims=True))).astype(np.float32)
        history = first_of_each(
            graph.interactions.draw(users, limit, rng, positives), rng.integers(1, limit + 1, len(users))
        )
        items, labels = np.append(positives, negatives + graph.first_item), np.append(users, [NO_NODE] * len(users))
        of_users = self._masking.with_friends(users, history, graph.shots, rng).neighbours
        of_items = graph.interactions.draw(items, graph.item_users, rng, labels)
        first_hops = np.full((3 * len(users), max(of_users.shape[1], graph.item_users)), NO_NODE)
        first_hops[: len(users), : of_users.shape[1]], first_hops[len(users) :, : graph.item_users] = of_users, of_items
        nodes = np.append(users, items)
        targets = Targets(nodes, nodes >= graph.first_item, first_hops)

        def losses(vectors: Tensor) -> Tensor:
            user, positive, negative = self._network.project(vectors).chunk(3)
            each = softplus(user @ negative.T - (user * positive).sum(dim=1, keepdim=True))
            return (each * tensor_like(each, shares)).sum(dim=1)

        return Episodes(graph.sample_trees(_hide_half_of_own_vectors(targets, rng), rng), losses)

    def against_item_embeddings(self, users: Array, embeddings: ItemEmbeddings, rng: np.random.Generator) -> Episodes:
        """A user, encoded from a few items or friends, should rank their other items first."""
        limit = 2 * self._graph.shots
        drawn = self._masking.interactions.draw(users, limit + POSITIVES, rng)
        shown = np.minimum(rng.integers(1, limit + 1, len(users)), (drawn != NO_NODE).sum(axis=1) - 1)
        targets = self._masking.with_friends(users, first_of_each(drawn[:, :limit], shown), limit, rng)
        positives = np.take_along_axis(drawn, np.maximum(shown, 0)[:, None] + np.arange(POSITIVES), axis=1)
        negatives, usable = self._negatives(users, self._config.negatives, rng)
        items = np.hstack([np.maximum(positives - self._graph.first_item, 0), negatives])
        present = positives != NO_NODE
        shares = (present * usable[:, None] / np.maximum(1, present.sum(axis=1, keepdims=True))).astype(np.float32)

        def losses(vectors: Tensor) -> Tensor:
            rows, columns = tensor_like(vectors, np.arange(len(users))), tensor_like(vectors, items)
            user = self._network.project(vectors)
            scores = pair_scores(user, embeddings.vectors, rows, columns)
            scores = scores + take(embeddings.biases, items)
            each = softplus(scores[:, None, POSITIVES:] - scores[:, :POSITIVES, None]).mean(dim=2)
            norms = take(embeddings.vectors.square().sum(dim=1), items)
            each = each + self._config.l2 * (norms[:, :POSITIVES] + norms[:, POSITIVES:].mean(dim=1, keepdim=True))
            return (each * tensor_like(each, shares)).sum(dim=1) + self._config.l2 * user.square().sum(dim=1)

        return Episodes(self._graph.sample_trees(_hide_half_of_own_vectors(targets, rng), rng), losses)

    def _negatives(self, users: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draw items that each user lacks, and say whether there are any."""
        uniform = rng.random((len(users), count))
        drawn = absent_columns(self._indptr, self._positions, len(self._pool), users.astype(np.int64), uniform)
        return self._pool[drawn].astype(np.int64), drawn[:, 0] >= 0


def _hide_half_of_own_vectors(targets: Targets, rng: np.random.Generator) -> Targets:
    """Hide half of the targets' own vectors, so that `plain` also learns to encode a user who has none."""
    return targets._replace(own_vector=rng.random(len(targets.nodes)) < 0.5)
