import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from warmstart.arrays import Array, Sparse, inverse, row_numbers
from warmstart.models.neural.embedding.fitting import FitPass
from warmstart.models.neural.ultragcn.model import UltraGCNConfig
from warmstart.training.factors import Factors
from warmstart.training.graphs import nearest_rows
from warmstart.training.operators import pair_scores
from warmstart.training.sampling import PairBatch


class UltraGCNNetwork(Factors):
    def __init__(self, current: FitPass, config: UltraGCNConfig) -> None:
        super().__init__(*current.random_vectors(config.dim, 1e-4), "bce", config.l2)
        data = current.data
        degree_terms = (
            np.sqrt(data.activity + 1, dtype=np.float32) * inverse(data.activity),
            inverse(data.popularity + 1, 0.5),
        )
        self._user_terms, self._item_terms, self._neighbours, self._closeness = (
            torch.from_numpy(part).to(current.device)
            for part in (*degree_terms, *_item_neighbours(data.interactions, config.neighbours))
        )
        self._config = config

    def forward(self, batch: PairBatch) -> Tensor:
        config, observed = self._config, batch.items[:, 0]
        items = torch.cat([batch.items, self._neighbours[observed]], dim=1)
        scores = pair_scores(self.users, self.items, batch.users, items)
        positive, negative, near = scores.tensor_split([1, batch.items.shape[1]], dim=1)
        weights = config.base_weight + self._user_terms[batch.users, None] * self._item_terms[batch.items]
        return (
            (weights[:, :1] * softplus(-positive)).sum()
            + config.negative_weight * (weights[:, 1:] * softplus(negative) * batch.has_negatives).mean(dim=1).sum()
            + config.item_weight * (self._closeness[observed] * softplus(-near)).sum()
            + config.l2 / 2 * (self.users.square().sum() + self.items.square().sum())
        )


def _item_neighbours(interactions: Sparse, count: int) -> tuple[Array, Array]:
    """Each item's largest G_ik sqrt(g_i + 1) / (g_i sqrt(g_k + 1)), where G = R'R and g holds its row sums."""
    audiences = interactions.T.tocsr()
    sums = audiences @ interactions.sum(axis=1)
    nearest = nearest_rows(audiences, count, sums / np.sqrt(sums + 1), np.sqrt(sums + 1), with_self=True)
    rows = row_numbers(nearest)
    slots = np.arange(nearest.nnz) - nearest.indptr[rows]
    shape = len(sums), min(count, len(sums))
    neighbours, closeness = np.zeros(shape, np.int64), np.zeros(shape, np.float32)
    neighbours[rows, slots], closeness[rows, slots] = nearest.indices, nearest.data
    return neighbours, closeness
