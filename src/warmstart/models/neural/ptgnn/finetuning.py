"""Fine-tuning: episodes whose loss is BPR."""

from collections.abc import Iterator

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
from warmstart.models.neural.ptgnn.tensors import beside, take
from warmstart.models.neural.ptgnn.trees import NO_NODE
from warmstart.training.operators import pair_scores

POSITIVES = 32
# Beside learned item vectors, the paper's pairs only keep the encoding of new items in step, at three trees each.
BATCHES_PER_PAIR_BATCH = 4


class ItemEmbeddings(torch.nn.Module):
    """A vector and a bias for each trained item."""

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
        catalogue: ItemEmbeddings | None,
        config: PTGNNConfig,
    ) -> None:
        self._masking, self._network, self._catalogue, self._config = masking, network, catalogue, config
        self._graph = masking.graph
        self._indptr = data.interactions.indptr
        self._pool, self._positions = np.unique(data.interactions.indices, return_inverse=True)
        self._users = np.flatnonzero(data.activity)

    def epoch(self, rng: np.random.Generator, device: torch.device) -> Iterator[Episodes]:
        for number, users in enumerate(batches(self._users, rng)):
            if self._catalogue is not None:
                yield self.against_catalogue(users, self._catalogue, rng)
            if self._catalogue is None or number % BATCHES_PER_PAIR_BATCH == 0:
                yield self.encoded_pairs(users, rng)

    def encoded_pairs(self, users: Array, rng: np.random.Generator) -> Episodes:
        """The paper's loss: a user, an item of theirs and another item, each encoded without the edge to be found."""
        liked = self._graph.interactions.draw(users, 1, rng)[:, 0]
        others, usable = self._negatives(users, 1, rng)
        nodes = np.concatenate([users, liked, others[:, 0] + self._graph.first_item])
        targets = self._masking.k_shot_targets(nodes, rng, np.concatenate([liked, users, users]))

        def losses(vectors: Tensor) -> Tensor:
            user, positive, negative = self._network.project(vectors).chunk(3)
            return softplus((user * (negative - positive)).sum(dim=1)) * beside(user, usable)

        return Episodes(self._graph.sample_trees(_half_as_strangers(targets, rng), rng), losses)

    def against_catalogue(self, users: Array, catalogue: ItemEmbeddings, rng: np.random.Generator) -> Episodes:
        """A user, encoded from a few items or friends, should rank their other items first."""
        most = 2 * self._graph.shots
        drawn = self._masking.interactions.draw(users, most + POSITIVES, rng)
        shown = np.minimum(rng.integers(1, most + 1, len(users)), (drawn != NO_NODE).sum(axis=1) - 1)
        targets = self._masking.with_friends(users, first_of_each(drawn[:, :most], shown), most, rng)
        liked = np.take_along_axis(drawn, np.maximum(shown, 0)[:, None] + np.arange(POSITIVES), axis=1)
        others, usable = self._negatives(users, self._config.negatives, rng)
        items = np.hstack([np.maximum(liked - self._graph.first_item, 0), others])
        present = liked != NO_NODE
        shares = (present * usable[:, None] / np.maximum(1, present.sum(axis=1, keepdims=True))).astype(np.float32)

        def losses(vectors: Tensor) -> Tensor:
            rows, columns = beside(vectors, np.arange(len(users))), beside(vectors, items)
            user = self._network.project(vectors)
            scores = pair_scores(user, catalogue.vectors, rows, columns)
            scores = scores + take(catalogue.biases, items)
            each = softplus(scores[:, None, POSITIVES:] - scores[:, :POSITIVES, None]).mean(dim=2)
            norms = take(catalogue.vectors.square().sum(dim=1), items)
            each = each + self._config.l2 * (norms[:, :POSITIVES] + norms[:, POSITIVES:].mean(dim=1, keepdim=True))
            return (each * beside(each, shares)).sum(dim=1) + self._config.l2 * user.square().sum(dim=1)

        return Episodes(self._graph.sample_trees(_half_as_strangers(targets, rng), rng), losses)

    def _negatives(self, users: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Items that each user lacks, and whether there are any."""
        uniform = rng.random((len(users), count))
        drawn = absent_columns(self._indptr, self._positions, len(self._pool), users.astype(np.int64), uniform)
        return self._pool[drawn].astype(np.int64), drawn[:, 0] >= 0


def _half_as_strangers(targets: Targets, rng: np.random.Generator) -> Targets:
    """So that `plain`, too, learns to encode somebody who has no vector yet."""
    return targets._replace(own_vector=rng.random(len(targets.nodes)) < 0.5)
