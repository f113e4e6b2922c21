"""The meta learner g estimates a node's vector from its direct neighbours by self-attention."""

import numpy as np
import torch
from torch import Tensor

from warmstart.models.neural.ptgnn.config import HEADS
from warmstart.models.neural.ptgnn.tensors import PerNodeType, segment_sum, take, tensor_like
from warmstart.models.neural.ptgnn.trees import IMPLICIT, SampledTrees
from warmstart.training.attention import self_attention
from warmstart.training.layers import Dense

BLOCKS = 2


class TransformerBlock(torch.nn.Module):
    """This block normalises before each branch, and starts as the identity."""

    def __init__(self, dim: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.before_attention, self.before_widening = torch.nn.LayerNorm(dim), torch.nn.LayerNorm(dim)
        self.project, self.mix = Dense(dim, 3 * dim, rng), Dense(dim, dim, rng)
        self.widen, self.narrow = Dense(dim, 2 * dim, rng), Dense(2 * dim, dim, rng)
        torch.nn.init.zeros_(self.mix.weight)
        torch.nn.init.zeros_(self.narrow.weight)

    def forward(self, tokens: Tensor, present: Tensor) -> Tensor:
        attended = self_attention(self.project(self.before_attention(tokens)), present, HEADS)
        # Normalised inputs have length sqrt(dim), and the vectors that the branches add to have about 1.
        scale = tokens.shape[1] ** -0.5
        tokens = tokens.add(self.mix(attended), alpha=scale)
        return tokens.add(self.narrow(self.widen(self.before_widening(tokens)).relu_()), alpha=scale)


class SetEncoder(torch.nn.Module):
    def __init__(self, dim: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.blocks = torch.nn.ModuleList(TransformerBlock(dim, rng) for _ in range(BLOCKS))

    def forward(self, members: Tensor, present: Tensor) -> Tensor:
        """`members` has the shape (sets, members, dim), and `present` is false for the padding after them."""
        tokens = members.flatten(0, 1)
        for block in self.blocks:
            tokens = block(tokens, present)
        return (tokens.view_as(members) * present[..., None]).sum(dim=1) / present.sum(dim=1, keepdim=True)


class MetaLearner(torch.nn.Module):
    def __init__(self, dim: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.sets = PerNodeType(lambda: SetEncoder(dim, rng))

    def forward(self, forest: SampledTrees, inputs: Tensor, positions: slice) -> Tensor:
        """Estimate each of `positions` from its children's `inputs`, or as zero if it has no children."""
        wanted = (forest.parents >= positions.start) & (forest.parents < positions.stop) & (forest.links != IMPLICIT)
        wanted[: forest.roots] = False
        children = np.flatnonzero(wanted)
        if not len(children):
            return inputs.new_zeros(positions.stop - positions.start, inputs.shape[1])
        parents, first, sizes = np.unique(forest.parents[children], return_index=True, return_counts=True)
        slots = np.arange(sizes.max())
        present = slots < sizes[:, None]
        # Only the encoder trains the table, so a frozen meta learner needs no backward pass.
        members = take(inputs.detach(), children[first[:, None] + slots * present])
        estimates = self.sets(forest.is_item[parents], members, tensor_like(inputs, present))
        return segment_sum(estimates, parents - positions.start, positions.stop - positions.start)
