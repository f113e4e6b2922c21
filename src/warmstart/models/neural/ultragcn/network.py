import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from warmstart.arrays import Array, Sparse, inverse, row_numbers
from warmstart.models.neural.embedding.fitting import FitPass
from warmstart.models.neural.ultragcn.config import UltraGCNConfig
from warmstart.training.factors import Factors
from warmstart.training.graphs import nearest_rows
from warmstart.training.layers import NodeDropout
from warmstart.training.operators import pair_scores
from warmstart.training.sampling import PairBatch


class UltraGCNNetwork(Factors):
    def __init__(self, fit: FitPass, config: UltraGCNConfig) -> None:
        super().__init__(*fit.random_vectors(fit.config.dim, 1e-4), "bce", fit.config.l2)
        data = fit.data
        user_terms = np.sqrt(data.activity + 1, dtype=np.float32) * inverse(data.activity)
        item_terms = inverse(data.popularity + 1, 0.5)
        self._user_terms, self._item_terms, self._neighbours, self._similarities = (
            torch.from_numpy(part).to(fit.device)
            for part in (user_terms, item_terms, *_item_neighbours(data.interactions, config.neighbours))
        )
        self._config, self._node_dropout = config, NodeDropout(config.node_dropout, fit.rng("node dropout"))

    def forward(self, batch: PairBatch) -> Tensor:
        observed = batch.items[:, 0]
        items = torch.cat([batch.items, self._neighbours[observed]], dim=1)
        scores = pair_scores(self.users, self.items, batch.users, items)
        positive, negative, near = scores.tensor_split([1, batch.items.shape[1]], dim=1)
        weights = self._config.base_weight + self._user_terms[batch.users, None] * self._item_terms[batch.items]
        closeness = self._similarities[observed]
        # There are no layers, so all that an item sends is its pull as the neighbour of another.
        if (senders := self._node_dropout.factors(self.items)) is not None:
            closeness = closeness * senders[self._neighbours[observed], 0]
        return (
            (weights[:, :1] * softplus(-positive)).sum()
            + self._config.negative_weight
            * (weights[:, 1:] * softplus(negative) * batch.has_negatives).mean(dim=1).sum()
            + self._config.item_weight * (closeness * softplus(-near)).sum()
            + self._l2 / 2 * (self.users.square().sum() + self.items.square().sum())
        )


def _item_neighbours(interactions: Sparse, count: int) -> tuple[Array, Array]:
    """Return each item's largest G_ik sqrt(g_i + 1) / (g_i sqrt(g_k + 1)), where G = R'R and g holds its row sums."""
    item_users = interactions.T.tocsr()
    sums = item_users @ interactions.sum(axis=1)
    nearest = nearest_rows(item_users, count, sums / np.sqrt(sums + 1), np.sqrt(sums + 1), with_self=True)
    rows = row_numbers(nearest)
    slots = np.arange(nearest.nnz) - nearest.indptr[rows]
    shape = len(sums), min(count, len(sums))
    neighbours, similarities = np.zeros(shape, np.int64), np.zeros(shape, np.float32)
    neighbours[rows, slots], similarities[rows, slots] = nearest.indices, nearest.data
    return neighbours, similarities
