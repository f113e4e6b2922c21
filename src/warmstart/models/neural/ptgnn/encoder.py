"""The encoder f applies graph convolutions from a tree's leaves up to its root."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import leaky_relu

from warmstart.arrays import Array
from warmstart.models.neural.ptgnn.backbones import BACKBONES
from warmstart.models.neural.ptgnn.config import PTGNNConfig
from warmstart.models.neural.ptgnn.tensors import PerNodeType, segment_sum, take, tensor_like
from warmstart.models.neural.ptgnn.trees import FRIENDSHIP, IMPLICIT, SampledTrees
from warmstart.training.layers import Dense

# An untrained step adds this multiple of each aggregate to a node's own vector.
INITIAL_NEIGHBOUR_WEIGHT = 0.5


class MeanWeights(torch.nn.Module):
    """These weights give a mean, or GCN's normalised sum where the trees carry its factors."""

    def forward(self, forest: SampledTrees, children: slice, groups: Array, hidden: Tensor) -> Tensor:
        shares = forest.weights[children] / np.bincount(groups)[groups]
        return tensor_like(hidden, shares.astype(np.float32))


class GATWeights(torch.nn.Module):
    """GAT's weights are a softmax over each group of children, of a score from the child's and the parent's vectors."""

    def __init__(self, dim: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.score = Dense(dim, 2, rng)

    def forward(self, forest: SampledTrees, children: slice, groups: Array, hidden: Tensor) -> Tensor:
        as_parent, as_child = self.score(hidden).T
        logits = leaky_relu(take(as_parent, forest.parents[children]) + as_child[children], 0.2)
        exponentials = logits.clamp(-30, 30).exp()
        return exponentials / take(segment_sum(exponentials, groups, groups.max(initial=0) + 1), groups)


class TreeEncoder(torch.nn.Module):
    def __init__(self, config: PTGNNConfig, rng: np.random.Generator) -> None:
        super().__init__()
        backbone, dim = BACKBONES[config.backbone], config.dim
        self._config, self._weightless = config, backbone.weightless
        self._edge_types = 1 + (IMPLICIT if backbone.implicit_links else FRIENDSHIP)
        self.shares = torch.nn.ModuleList(
            GATWeights(dim, rng) if backbone.attention else MeanWeights() for _ in range(config.layers)
        )

        def step(*own: float, neighbours: float) -> PerNodeType:
            return PerNodeType(lambda: _weighted_sum_layer([*own, *[neighbours] * self._edge_types], dim, rng))

        self.steps = torch.nn.ModuleList()
        if not backbone.weightless:
            own = (0.0, 1.0) if config.has_meta_learner else (1.0,)
            self.steps.extend(step(*own, neighbours=INITIAL_NEIGHBOUR_WEIGHT) for _ in range(config.layers - 1))
            self.steps.append(step(neighbours=1.0) if config.pretrains else step(1.0, neighbours=1.0))

    def forward(self, forest: SampledTrees, inputs: Tensor, estimates: Tensor | None) -> Tensor:
        """Return the roots' vectors. `estimates` are the meta learner's, for all positions above the last hop."""
        hidden, root_layers = inputs, [] if self._config.pretrains else [inputs[: forest.roots]]
        for step in range(forest.depth):
            # Each step consumes the deepest remaining hop.
            count = int(forest.ends[forest.depth - step - 1])
            aggregates = self.aggregate(forest, hidden, step, count)
            last = step == forest.depth - 1
            meta = [] if last or estimates is None else [estimates[:count]]
            if self._weightless:
                hidden = aggregates.sum(dim=1)
                root_layers.append(hidden[: forest.roots])
                hidden = (hidden + meta[0]) / 2 if meta else hidden
            else:
                own = [] if last and self._config.pretrains else [hidden[:count]]
                hidden = self.steps[step](forest.is_item[:count], torch.cat([*meta, *own, aggregates.flatten(1)], 1))
                hidden = hidden if last else hidden.tanh()
        return torch.stack(root_layers).mean(dim=0) if self._weightless else hidden

    def aggregate(self, forest: SampledTrees, hidden: Tensor, step: int, count: int) -> Tensor:
        """Return a tensor of shape (count, edge types, dim), which is zero where a node has no edge of a type."""
        children, types = slice(forest.roots, len(hidden)), self._edge_types
        groups = forest.parents[children] * types + forest.links[children]
        shares = self.shares[step](forest, children, groups, hidden)
        return segment_sum(hidden[children] * shares[:, None], groups, count * types).view(
            count, types, hidden.shape[1]
        )


def _weighted_sum_layer(factors: list[float], dim: int, rng: np.random.Generator) -> Dense:
    """Return a layer that starts as a weighted sum of its inputs, which already hold the teacher's knowledge."""
    layer = Dense(len(factors) * dim, dim, rng)
    with torch.no_grad():
        layer.weight.copy_(torch.cat([factor * torch.eye(dim) for factor in factors]))
    return layer
