"""The adaptive neighbour sampler is a policy that prunes trees below their first hop."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from warmstart.arrays import Array
from warmstart.kernels.pruning import decide_in_turn
from warmstart.models.neural.ptgnn.tensors import segment_sum, take, tensor_like
from warmstart.models.neural.ptgnn.trees import SampledTrees
from warmstart.training.layers import Dense
from warmstart.training.operators import to_numpy

HIDDEN = 8
MIN_PROBABILITY = 1e-5
# An untrained policy keeps everything when it answers, and explores by dropping about one candidate in eight.
INITIAL_LOGIT = 2.0


class Rollout(NamedTuple):
    """It says which positions were kept, and gives the joint log-probability of each tree's decisions."""

    kept: Array
    log_prob: Tensor


class HopPolicy(torch.nn.Module):
    """A candidate's state is its vector, and its cosine and element-wise product with three reference vectors."""

    def __init__(self, dim: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.of_vector, self.output = Dense(dim, HIDDEN, rng), Dense(HIDDEN, 1, rng)
        self.of_target, self.of_previous_hop, self.of_this_hop = (Dense(dim + 1, HIDDEN, rng) for _ in range(3))
        torch.nn.init.zeros_(self.output.weight)
        torch.nn.init.constant_(self.output.bias, INITIAL_LOGIT)

    def forward(
        self, trees: Array, vectors: Tensor, target: Tensor, previous_hop: Tensor, thresholds: Array
    ) -> tuple[Array, Tensor]:
        """Return which candidates have a logit that reaches their threshold, and each one's probability of that."""
        directions = normalize(vectors)
        hidden = self.of_vector(vectors) + self.of_this_hop.bias
        for layer, reference in ((self.of_target, target), (self.of_previous_hop, previous_hop)):
            hidden = hidden + torch.addmm(layer.bias, directions * take(normalize(reference), trees), _folded(layer))
        running = _folded(self.of_this_hop)
        first, second = to_numpy(running.T), to_numpy(self.output.weight[:, 0])
        thresholds = thresholds - self.output.bias.item()
        kept, products = decide_in_turn(trees, to_numpy(vectors), to_numpy(hidden), first, second, thresholds)
        logits = self.output((hidden + tensor_like(vectors, products) @ running).relu())[:, 0]
        return kept, logits.sigmoid().clamp(MIN_PROBABILITY, 1 - MIN_PROBABILITY)


def _folded(layer: Dense) -> Tensor:
    """A cosine is the sum of the product of two directions, so its weight can be added to each of the product's."""
    return layer.weight[1:] + layer.weight[:1]


class NeighbourSampler(torch.nn.Module):
    def __init__(self, dim: int, depth: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.policies = torch.nn.ModuleList(HopPolicy(dim, rng) for _ in range(2, depth + 1))

    def forward(
        self, forest: SampledTrees, inputs: Tensor, target: Tensor | None, rng: np.random.Generator | None = None
    ) -> Rollout:
        """Draw decisions with `rng`, or without one keep what is at least as likely to be kept as not.

        `target` stands for each root, whose own vector is never seen: by default, the mean of its first hop.
        """
        inputs = inputs.detach()
        kept = np.arange(len(forest.nodes)) < forest.ends[1]
        log_prob = inputs.new_zeros(forest.roots)

        def total(positions: Array) -> Tensor:
            return segment_sum(take(inputs, positions), forest.root_of[positions], forest.roots)

        previous_hop = total(np.arange(*forest.ends[:2]))
        target = previous_hop if target is None else target.detach()
        for hop, policy in enumerate(self.policies, start=2):
            candidates = forest.ends[hop - 1] + np.flatnonzero(kept[forest.parents[forest.hop(hop)]])
            trees = forest.root_of[candidates]
            # A logit exceeds logistic noise with the probability that its sigmoid gives.
            thresholds = np.zeros(len(trees)) if rng is None else rng.logistic(size=len(trees))
            chosen, probabilities = policy(trees, take(inputs, candidates), target, previous_hop, thresholds)
            kept[candidates] = chosen
            of_decisions = torch.where(tensor_like(probabilities, chosen), probabilities, 1 - probabilities)
            log_prob = log_prob + segment_sum(of_decisions.log(), trees, forest.roots)
            previous_hop = total(candidates[chosen])
        return Rollout(kept, log_prob)
