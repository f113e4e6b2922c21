import numpy as np
import scipy.sparse as sp
import torch
from scipy.cluster.vq import kmeans, vq
from scipy.sparse.linalg import svds
from torch import Tensor

from warmstart.arrays import Array, Sparse, from_pairs, inverse, keep_entries, normalise_rows, row_sizes
from warmstart.models.neural.embedding.fitting import FitPass
from warmstart.training.factors import Factors
from warmstart.training.layers import NodeDropout
from warmstart.training.operators import SparseOperator

SVD_RANK = 32


class MPSRNetwork(Factors):
    """A user's row holds a vector per perspective. An item's holds two: for the whole, and for its own group."""

    def __init__(self, fit: FitPass, layers: int, groups: int, node_dropout: float) -> None:
        data, self._width = fit.data, max(1, fit.config.dim // 2)
        users = fit.random_vectors((groups + 1) * self._width, 0.01).users
        super().__init__(users, fit.random_vectors(2 * self._width, 0.01).items, "bpr", fit.config.l2)
        labels = item_groups(data.interactions, groups, fit.rng("groups"))
        graph = _perspective_graph(data.interactions, data.friends, labels, groups)
        self._graph, self._layers = SparseOperator(graph, fit.device), layers
        self._in_group = torch.from_numpy(np.eye(groups, dtype=np.float32)[labels, :, None]).to(fit.device)
        self._node_dropout = NodeDropout(node_dropout, fit.rng("node dropout"))

    def encode(self) -> tuple[Tensor, Tensor]:
        """An item's second vector goes in its group's place, so that one dot product gives the score."""
        nodes = torch.cat([table.view(-1, self._width) for table in (self.users, self.items)])
        means = self._graph.mean_of_powers(nodes, self._layers, self._node_dropout.factors(nodes))
        users, items = means.tensor_split([self.users.numel() // self._width])
        whole, own = items.view(-1, 2, self._width).tensor_split([1], dim=1)
        return users.view(len(self.users), -1), torch.cat([whole, own * self._in_group], dim=1).flatten(1)


def item_groups(interactions: Sparse, count: int, rng: np.random.Generator) -> Array:
    rank = min(SVD_RANK, min(interactions.shape) - 1)
    if rank < 1:
        return np.zeros(interactions.shape[1], np.int64)
    _, singular_values, directions = svds(interactions.astype(np.float64), rank, rng=rng)
    points = directions.T * singular_values
    # Items are clustered by direction, or the few popular ones would get a group each and the rest would share one.
    points *= inverse(np.linalg.norm(points, axis=1))[:, None]
    warm = points[row_sizes(interactions.T.tocsr()) > 0]
    groups: Array = vq(points, kmeans(warm, min(count, len(warm)), iter=3, rng=rng)[0])[0]
    return groups


def trust(friends: Sparse, interactions: Sparse) -> Sparse:
    """A friend's share is in proportion to one more than the number of this perspective's items that they have."""
    return normalise_rows(friends.multiply(1 + row_sizes(interactions)).tocsr())


def _perspective_graph(interactions: Sparse, friends: Sparse, groups: Array, count: int) -> Sparse:
    """Join all the perspectives into one graph, with a node for each vector within the two tables' rows."""
    parts = [interactions, *(keep_entries(interactions, groups[interactions.indices] == c) for c in range(count))]
    total: Sparse = 0
    for place, part in enumerate(parts):
        user_slot = from_pairs([place], [place], (len(parts), len(parts)))
        item_slot = from_pairs([place], [min(place, 1)], (len(parts), 2))
        to_friends = sp.kron(trust(friends, part) / 2, user_slot, "coo")
        to_items = sp.kron(normalise_rows(part) / 2, item_slot, "coo")
        to_users = sp.kron(normalise_rows(part.T.tocsr()), item_slot.T, "coo")
        total = total + sp.block_array([[to_friends, to_items], [to_users, None]], format="csr")
    return total
