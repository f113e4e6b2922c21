from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from warmstart.arrays import keep_entries
from warmstart.models.neural.embedding.fitting import FitPass
from warmstart.models.neural.lightgcn.network import LightGCNNetwork
from warmstart.training.graphs import user_item_graph
from warmstart.training.losses import info_nce
from warmstart.training.operators import SparseOperator
from warmstart.training.sampling import PairBatch, sample_distinct


class ViewBatch(NamedTuple):
    pairs: PairBatch
    graphs: list[SparseOperator]
    anchors: list[Tensor]
    """The users come first, and then the items."""


class ViewSampler:
    """It draws two graphs by edge dropout for each epoch, renormalises them, and adds them to every batch."""

    def __init__(self, fit: FitPass, edge_dropout: float, anchors: int) -> None:
        self._interactions, self._pairs = fit.data.interactions, fit.pair_sampler()
        self._edge_dropout, self._anchors = edge_dropout, anchors

    def epoch(self, rng: np.random.Generator, device: torch.device) -> Iterator[ViewBatch]:
        kept = rng.random((2, self._interactions.nnz)) >= self._edge_dropout
        graphs = [SparseOperator(user_item_graph(keep_entries(self._interactions, keep)), device) for keep in kept]
        for pairs in self._pairs.epoch(rng, device):
            anchors = [sample_distinct(side, self._anchors, rng) for side in (pairs.users, pairs.items[:, 0])]
            yield ViewBatch(pairs, graphs, anchors)


class SGLNetwork(LightGCNNetwork):
    def __init__(self, fit: FitPass, layers: int, ssl_weight: float, temperature: float) -> None:
        super().__init__(fit, layers)
        self._ssl_weight, self._temperature = ssl_weight, temperature

    def forward(self, batch: ViewBatch) -> Tensor:  # type: ignore[override]
        loss = super().forward(batch.pairs)
        for one, other, anchors in zip(*map(self.propagate, batch.graphs), batch.anchors, strict=True):
            contrast = info_nce(one.index_select(0, anchors), other, self._temperature, anchors)
            loss = loss + self._ssl_weight * contrast
        return loss
