"""Attention over each node's neighbours, or among them, is computed for all the nodes at once."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from warmstart.arrays import Sparse, row_numbers
from warmstart.kernels.layers import edge_scores, edge_scores_gradients
from warmstart.kernels.products import pair_dots
from warmstart.kernels.set_attention import attend, attend_gradient
from warmstart.training.layers import Dense
from warmstart.training.operators import sparse_product, to_numpy

# Attention costs this much work per edge, and a narrow layer is enough to give one number.
HIDDEN_WIDTH = 16


class Edges:
    """Edges are the entries of a sorted binary matrix. Its rows are centres, and its columns their members."""

    def __init__(self, matrix: Sparse, device: torch.device) -> None:
        self.matrix, self.transposed = matrix, matrix.T.tocsr()
        self.transposed_order = np.argsort(matrix.indices, kind="stable")
        self.centres = torch.from_numpy(row_numbers(matrix).astype(np.int64)).to(device)
        self.members = torch.from_numpy(matrix.indices.astype(np.int64)).to(device)

    def find(self, centres: Tensor, members: Tensor) -> Tensor:
        """Return the positions of these edges, which must exist."""
        width = self.matrix.shape[1]
        return torch.searchsorted(self.centres * width + self.members, centres * width + members)

    def scores(self, centres: Tensor, members: Tensor, output: Tensor) -> Tensor:
        """For each edge, compute `relu(centre + member) @ output`."""
        if output.device.type != "cpu":
            return (centres[self.centres] + members[self.members]).relu() @ output
        scores: Tensor = _EdgeScores.apply(centres, members, output, self.centres, self.members)  # type: ignore[no-untyped-call]
        return scores

    def softmax(self, scores: Tensor) -> Tensor:
        """Return weights that sum to one over each centre's edges."""
        zeros = scores.new_zeros(self.matrix.shape[0])
        maxima = zeros.scatter_reduce(0, self.centres, scores.detach(), "amax", include_self=False)
        exponents = (scores - maxima.index_select(0, self.centres)).exp()
        return exponents / zeros.index_add(0, self.centres, exponents).index_select(0, self.centres)

    def weighted_sums(self, weights: Tensor, vectors: Tensor) -> Tensor:
        """Return each centre's weighted sum of its members' vectors, which is zero where it has none."""
        if vectors.device.type == "cpu":
            sums: Tensor = _WeightedSums.apply(weights, vectors, self)  # type: ignore[no-untyped-call]
            return sums
        zeros = vectors.new_zeros(self.matrix.shape[0], vectors.shape[1])
        return zeros.index_add(0, self.centres, weights[:, None] * vectors[self.members])


class _EdgeScores(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *operands: Tensor) -> Tensor:
        ctx.save_for_backward(*operands)
        return torch.from_numpy(edge_scores(*map(to_numpy, operands)))

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        return *map(torch.from_numpy, edge_scores_gradients(*map(to_numpy, (*ctx.saved_tensors, upstream)))), None, None


class _WeightedSums(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weights: Tensor, vectors: Tensor, edges: Edges) -> Tensor:
        ctx.save_for_backward(weights, vectors)
        ctx.edges = edges
        return sparse_product(edges.matrix, to_numpy(weights), vectors)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, None]:
        (weights, vectors), edges = ctx.saved_tensors, ctx.edges
        of_weights = pair_dots(*map(to_numpy, (upstream, vectors, edges.centres, edges.members[:, None])))[:, 0]
        of_vectors = sparse_product(edges.transposed, to_numpy(weights)[edges.transposed_order], upstream)
        return torch.from_numpy(of_weights), of_vectors, None


class NeighbourAttention(torch.nn.Module):
    """Two layers score (member; centre). The first is split, so that it runs once a node and not once an edge."""

    def __init__(self, width: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.centre, self.member = Dense(width, HIDDEN_WIDTH, rng), Dense(width, HIDDEN_WIDTH, rng)
        self.output = Dense(HIDDEN_WIDTH, 1, rng)

    def forward(self, edges: Edges, centres: Tensor, members: Tensor) -> Tensor:
        return edges.weighted_sums(self.weights(edges, centres, members), members)

    def weights(self, edges: Edges, centres: Tensor, members: Tensor) -> Tensor:
        return edges.softmax(edges.scores(self.centre(centres), self.member(members), self.output.weight[:, 0]))

    def paired_scores(self, centres: Tensor, members: Tensor) -> Tensor:
        """Return the score of one member for each centre, as a column."""
        scores: Tensor = self.output((self.centre(centres) + self.member(members)).relu())
        return scores


def self_attention(projected: Tensor, present: Tensor, heads: int) -> Tensor:
    """`present` is sets by slots, with the members first. `projected` has each slot's query, key and value in a row."""
    if projected.device.type == "cpu":
        result: Tensor = _SelfAttention.apply(projected, present.sum(dim=1), heads)  # type: ignore[no-untyped-call]
        return result
    query, key, value = projected.view(*present.shape, 3, heads, -1).permute(2, 0, 3, 1, 4)
    attended = scaled_dot_product_attention(query, key, value, present[:, None, None])
    return attended.transpose(1, 2).reshape(len(projected), -1)


class _SelfAttention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, projected: Tensor, sizes: Tensor, heads: int) -> Tensor:
        result, weights = map(torch.from_numpy, attend(to_numpy(projected), to_numpy(sizes), heads))
        ctx.save_for_backward(weights, projected, sizes)
        return result

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        return torch.from_numpy(attend_gradient(*map(to_numpy, (upstream, *ctx.saved_tensors)))), None, None
