"""The network joins the input table, the encoder, and the variant's meta learner and neighbour sampler."""

import numpy as np
import torch
from torch import Tensor

from warmstart.arrays import Array
from warmstart.models.neural.ptgnn.config import PTGNNConfig
from warmstart.models.neural.ptgnn.encoder import TreeEncoder
from warmstart.models.neural.ptgnn.meta_learner import MetaLearner
from warmstart.models.neural.ptgnn.sampler import NeighbourSampler, Rollout
from warmstart.models.neural.ptgnn.tensors import take, tensor_like
from warmstart.models.neural.ptgnn.trees import NO_NODE, SampledTrees

# An encoding's coordinates are small, and a sigmoid of them alone would be a half for every node.
INITIAL_GAINS = {"tanh": 1.0, "sigmoid": 8.0}


class PTGNNNetwork(torch.nn.Module):
    def __init__(self, config: PTGNNConfig, table: Array, rng: np.random.Generator) -> None:
        """`table` has a starting input vector for each user, then for each item."""
        super().__init__()
        self.table = torch.nn.Parameter(torch.tensor(table, dtype=torch.float32))
        self.encoder = TreeEncoder(config, rng)
        self.meta_learner = MetaLearner(config.dim, rng) if config.has_meta_learner else None
        self.sampler = NeighbourSampler(config.dim, config.layers, rng) if config.has_sampler else None
        self.projection = torch.nn.Parameter(INITIAL_GAINS[config.activation] * torch.eye(config.dim))
        self._activation = torch.sigmoid if config.activation == "sigmoid" else torch.tanh

    def inputs(self, forest: SampledTrees) -> Tensor:
        rows = take(self.table, np.maximum(forest.nodes, 0))
        return rows.index_fill_(0, tensor_like(rows, np.flatnonzero(forest.nodes == NO_NODE)), 0)

    def estimate(self, forest: SampledTrees) -> Tensor:
        """Estimate the roots' vectors by the meta learner alone."""
        assert self.meta_learner is not None
        estimates: Tensor = self.meta_learner(forest, self.inputs(forest), forest.hop(0))
        return estimates

    def encode(self, forest: SampledTrees) -> Tensor:
        """Encode the roots from the trees as they are, without pruning."""
        inputs, estimates = self.inputs(forest), None
        if self.meta_learner is not None:
            inner = self.meta_learner(forest, inputs, slice(forest.roots, int(forest.ends[-2])))
            estimates = torch.cat([inner.new_zeros(forest.roots, inner.shape[1]), inner])
        vectors: Tensor = self.encoder(forest, inputs, estimates)
        return vectors

    def rollouts(self, forest: SampledTrees, count: int = 1, rng: np.random.Generator | None = None) -> list[Rollout]:
        assert self.sampler is not None
        with torch.no_grad():
            inputs, target = self.inputs(forest), None if self.meta_learner is None else self.estimate(forest)
        return [self.sampler(forest, inputs, target, rng) for _ in range(count)]

    @torch.no_grad()
    def predict(self, forest: SampledTrees) -> Tensor:
        """Encode the roots, after the sampler has pruned the trees if there is one."""
        return self.encode(forest if self.sampler is None else forest.pruned(self.rollouts(forest)[0].kept))

    def project(self, vectors: Tensor) -> Tensor:
        """Project vectors into the space where a user's score for an item is a dot product."""
        return self._activation(vectors @ self.projection)
