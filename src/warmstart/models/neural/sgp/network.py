"""These are the networks of the two stages."""

import numpy as np
from torch import Tensor

from warmstart.arrays import Array
from warmstart.models.neural.sgp.config import SGPConfig
from warmstart.training.factors import Factors
from warmstart.training.layers import NodeDropout, scaled
from warmstart.training.losses import info_nce
from warmstart.training.operators import SparseOperator, gather
from warmstart.training.sampling import PairBatch, sample_distinct

TEMPERATURE, ANCHORS = 0.2, 512


class SocialFactors(Factors):
    """In pre-training (Eq. 3), users' vectors are propagated over the similarity graph, and items' are not."""

    def __init__(
        self, users: Array, items: Array, factor: SparseOperator, config: SGPConfig, rng: np.random.Generator
    ) -> None:
        super().__init__(users, items, "bce", config.pretrain_l2)
        self._factor, self._config, self._node_dropout = factor, config, NodeDropout(config.dropout, rng)

    def encode(self) -> tuple[Tensor, Tensor]:
        senders = self._node_dropout.factors(self.users)
        layer: Tensor = self.users
        total = layer
        for _ in range(self._config.layers):
            layer = self._factor.times(self._factor.times(scaled(layer, senders), transposed=True))
            total = total + layer
        return layer if self._config.readout == "last" else total / (self._config.layers + 1), self.items


class ContrastiveFactors(Factors):
    """A node's vector should also pick out, among others, the mean of those that are two steps from it in `graph`."""

    def __init__(
        self, users: Array, items: Array, graph: SparseOperator, config: SGPConfig, rng: np.random.Generator
    ) -> None:
        super().__init__(users, items, "bce", config.l2)
        self._graph, self._weight, self._rng = graph, config.ssl_weight, rng

    def forward(self, batch: PairBatch) -> Tensor:
        loss, nodes = super().forward(batch), self.nodes()
        views = self._graph.times(self._graph.times(nodes))
        for side in (batch.users, batch.items[:, 0] + len(self.users)):
            anchors = sample_distinct(side, ANCHORS, self._rng)
            loss = loss + self._weight * info_nce(gather(nodes, anchors), gather(views, anchors), TEMPERATURE)
        return loss
