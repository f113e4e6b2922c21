from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from warmstart.arrays import keep_entries
from warmstart.models.neural.embedding.fitting import FitPass
from warmstart.models.neural.lightgcn.network import LightGCNNetwork
from warmstart.models.neural.sgl.model import SGLConfig
from warmstart.training.graphs import user_item_graph
from warmstart.training.losses import info_nce
from warmstart.training.operators import SparseOperator
from warmstart.training.sampling import PairBatch, some_distinct


class ViewBatch(NamedTuple):
    pairs: PairBatch
    graphs: list[SparseOperator]
    anchors: list[Tensor]
    """Users, then items."""


class ViewSampler:
    """Adds two thinned graphs, each renormalised, to an epoch's batches."""

    def __init__(self, current: FitPass, config: SGLConfig) -> None:
        self._interactions, self._pairs, self._config = current.data.interactions, current.pairs(), config

    def epoch(self, rng: np.random.Generator, device: torch.device) -> Iterator[ViewBatch]:
        kept = rng.random((2, self._interactions.nnz)) >= self._config.edge_dropout
        graphs = [SparseOperator(user_item_graph(keep_entries(self._interactions, keep)), device) for keep in kept]
        for pairs in self._pairs.epoch(rng, device):
            anchors = [some_distinct(side, self._config.anchors, rng) for side in (pairs.users, pairs.items[:, 0])]
            yield ViewBatch(pairs, graphs, anchors)


class SGLNetwork(LightGCNNetwork):
    def __init__(self, current: FitPass, config: SGLConfig) -> None:
        super().__init__(current, config)
        self._config = config

    def forward(self, batch: ViewBatch) -> Tensor:  # type: ignore[override]
        loss = super().forward(batch.pairs)
        for one, other, anchors in zip(*map(self.propagate, batch.graphs), batch.anchors, strict=True):
            contrast = info_nce(one.index_select(0, anchors), other, anchors, self._config.temperature)
            loss = loss + self._config.ssl_weight * contrast
        return loss
