import torch
from torch import Tensor

from warmstart.arrays import normalise_symmetrically, row_sizes
from warmstart.models.neural.embedding.fitting import FitPass
from warmstart.models.neural.lightgcn.network import LightGCNNetwork
from warmstart.training.graphs import user_item_graph
from warmstart.training.losses import info_nce
from warmstart.training.operators import SparseOperator
from warmstart.training.sampling import PairBatch, sample_distinct


class SCDSRNetwork(LightGCNNetwork):
    def __init__(self, fit: FitPass, layers: int, ssl_weight: float, temperature: float, anchors: int) -> None:
        super().__init__(fit, layers, with_friends=True)
        data = fit.data
        self._interactions = SparseOperator(user_item_graph(data.interactions), fit.device)
        self._friendships = SparseOperator(normalise_symmetrically(data.friends), fit.device)
        self._has_friends = torch.from_numpy(row_sizes(data.friends) > 0).to(fit.device)
        self._ssl_weight, self._temperature = ssl_weight, temperature
        self._anchors, self._rng = anchors, fit.rng("anchors")

    def forward(self, batch: PairBatch) -> Tensor:
        loss = super().forward(batch)
        bridges = sample_distinct(batch.users[self._has_friends[batch.users]], self._anchors, self._rng)
        if not len(bridges):
            return loss
        one, other = (view.index_select(0, bridges) for view in self.views())
        return loss + self._ssl_weight * info_nce(one, other, self._temperature)

    def views(self) -> list[Tensor]:
        """Return the mean of layers 1 to K in each domain. Layer 0 would make matching the views trivial."""
        domains = (self._interactions, self.nodes()), (self._friendships, self.users)
        return [graph.mean_of_powers(graph.times(start), self._layers - 1) for graph, start in domains]
