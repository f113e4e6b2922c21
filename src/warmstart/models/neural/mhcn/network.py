import torch
from torch import Tensor
from torch.linalg import vecdot
from torch.nn.functional import softplus

from warmstart.arrays import normalise_symmetrically
from warmstart.models.neural.embedding.fitting import FitPass
from warmstart.models.neural.mhcn.motifs import motif_channels
from warmstart.training.factors import Factors
from warmstart.training.layers import Dense
from warmstart.training.operators import SparseOperator, pair_scores, unit_length
from warmstart.training.sampling import PairBatch


class MHCNNetwork(Factors):
    def __init__(self, fit: FitPass, layers: int, neighbours: int, ssl_weight: float) -> None:
        super().__init__(*fit.random_vectors(fit.config.dim, 0.01), "bpr", fit.config.l2)
        data, width, rng = fit.data, fit.config.dim, fit.rng("layers")
        self._channels = [SparseOperator(part, fit.device) for part in motif_channels(data, neighbours)]
        self._interactions = SparseOperator(normalise_symmetrically(data.interactions), fit.device)
        self.gates = torch.nn.ModuleList(Dense(width, width, rng) for _ in range(4))
        self.ssl_gates = torch.nn.ModuleList(Dense(width, width, rng) for _ in range(3))
        self.attention = torch.nn.Sequential(Dense(width, width, rng), Dense(width, 1, rng))
        self._layers, self._ssl_weight, self._rng = layers, ssl_weight, fit.rng("shuffles")

    def encode(self) -> tuple[Tensor, Tensor]:
        """The fourth channel is the user-item graph."""
        totals = channels = [self.users * gate(self.users).sigmoid() for gate in self.gates]
        item_total: Tensor = self.items
        items = item_total
        for _ in range(self._layers):
            propagated = [graph.times(channel) for graph, channel in zip(self._channels, channels[:3], strict=True)]
            propagated.append(self._interactions.times(items))
            channels, items = propagated, self._interactions.times(self._mix(channels), transposed=True)
            totals = [total + unit_length(channel) for total, channel in zip(totals, channels, strict=True)]
            item_total = item_total + unit_length(items)
        return self._mix(totals), item_total

    def forward(self, batch: PairBatch) -> Tensor:
        users, items = self.encode()
        loss = self.loss(pair_scores(users, items, batch.users, batch.items), batch)
        for graph, gate in zip(self._channels, self.ssl_gates, strict=True):
            loss = loss + self._ssl_weight * self._mutual_information(users * gate(users).sigmoid(), graph)
        return loss

    def _mix(self, channels: list[Tensor]) -> Tensor:
        motifs = torch.stack(channels[:3])
        shares: Tensor = self.attention(motifs.flatten(0, 1)).view(3, -1, 1).softmax(dim=0)
        return (shares * motifs).sum(dim=0) + channels[3] / 2

    def _mutual_information(self, users: Tensor, graph: SparseOperator) -> Tensor:
        """A user should match their sub-hypergraph, and that the whole hypergraph, better than shuffled ones do."""
        subgraph = graph.times(users)
        readout = subgraph.mean(dim=0)
        positive = vecdot(users, subgraph)
        other_user = vecdot(self._shuffled(users, 0), subgraph)
        other_subgraph = vecdot(users, self._shuffled(subgraph, 0, 1))
        local = softplus(other_user - positive) + softplus(other_subgraph - other_user)
        return (local + softplus((self._shuffled(subgraph, 0, 1) - subgraph) @ readout)).sum()

    def _shuffled(self, values: Tensor, *axes: int) -> Tensor:
        for axis in axes:
            order = torch.from_numpy(self._rng.permutation(values.shape[axis])).to(values.device)
            values = values.index_select(axis, order)
        return values
