"""These differentiable operators use compiled kernels on the CPU, and torch's own on other devices."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from warmstart.arrays import Array, Sparse, row_numbers
from warmstart.kernels.layers import unit_rows, unit_rows_gradient
from warmstart.kernels.products import add_pair_gradients, pair_dots, sparse_times_dense

CACHE_BYTES = 2**22


def to_numpy(tensor: Tensor) -> Array:
    return tensor.detach().cpu().contiguous().numpy()


class SparseOperator:
    """A constant sparse matrix, or its transpose, multiplies dense tensors."""

    def __init__(self, matrix: Sparse, device: torch.device) -> None:
        forward = matrix.astype(np.float32)
        self._matrices = forward, forward.T.tocsr()
        self._tensors = None if device.type == "cpu" else [_to_torch(part, device) for part in self._matrices]

    def times(self, dense: Tensor, *, transposed: bool = False) -> Tensor:
        return _apply_linear(self.multiply, dense, transposed)

    def mean_of_powers(self, dense: Tensor, highest: int, senders: Tensor | None = None) -> Tensor:
        """Compute (I + A + ... + A^highest) dense / (highest + 1), keeping no layer for the backward pass.

        `senders` is a column that multiplies each node's messages.
        In training, the layers of a table that outgrows the CPU's cache are read in bfloat16, and summed in float32.
        """
        if senders is not None:
            total = layer = dense
            for _ in range(highest):
                total = total + (layer := self.times(layer * senders))
            return total / (highest + 1)
        is_large = self._tensors is None and dense.dtype == torch.float32 and dense.nbytes > CACHE_BYTES
        is_halved = is_large and torch.is_grad_enabled()

        def series(start: Tensor, transposed: bool) -> Tensor:
            total = start = (start / (highest + 1)).contiguous()
            if not (is_halved and highest):
                for _ in range(highest):
                    total = self.multiply(total, transposed, start)
                return total
            matrix, total = self._matrices[transposed], start.bfloat16()
            for kind in [torch.bfloat16] * (highest - 1) + [start.dtype]:
                total = sparse_product(matrix, matrix.data, total, start, kind)
            return total

        return _apply_linear(series, dense, False)

    def multiply(self, dense: Tensor, transposed: bool, plus: Tensor | None = None) -> Tensor:
        """Compute the product outside autograd."""
        if self._tensors is None:
            return sparse_product(self._matrices[transposed], self._matrices[transposed].data, dense, plus)
        product: Tensor = torch.sparse.mm(self._tensors[transposed], dense)
        return product if plus is None else product.add_(plus)


def sparse_product(
    pattern: Sparse, values: Array, dense: Tensor, plus: Tensor | None = None, kind: torch.dtype | None = None
) -> Tensor:
    """Multiply on the CPU. Torch allocates the result, since its rows start on cache lines and NumPy's would not."""
    result = dense.new_empty(pattern.shape[0], dense.shape[1], dtype=kind)
    assert len(dense) == pattern.shape[1] and (plus is None or plus.shape == result.shape), "kernels check no bounds"
    start = dense.new_zeros(1, dense.shape[1]) if plus is None else plus
    into, table = (to_numpy(t.view(torch.uint16) if t.dtype == torch.bfloat16 else t) for t in (result, dense))
    sparse_times_dense(into, to_numpy(start), pattern.indptr, pattern.indices, values, table)
    return result


def _to_torch(matrix: Sparse, device: torch.device) -> Tensor:
    coordinates = torch.from_numpy(np.stack([row_numbers(matrix), matrix.indices]).astype(np.int64))
    tensor = torch.sparse_coo_tensor(coordinates, torch.from_numpy(matrix.data), matrix.shape, check_invariants=True)
    return tensor.coalesce().to(device)


def _apply_linear(function: Callable[[Tensor, bool], Tensor], dense: Tensor, transposed: bool) -> Tensor:
    result: Tensor = _Linear.apply(dense, function, transposed)  # type: ignore[no-untyped-call]
    return result


class _Linear(torch.autograd.Function):
    """The gradient of a linear map is its transpose."""

    @staticmethod
    def forward(ctx: Any, dense: Tensor, function: Callable[[Tensor, bool], Tensor], transposed: bool) -> Tensor:
        ctx.function, ctx.transposed = function, transposed
        return function(dense, transposed)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        return ctx.function(upstream, not ctx.transposed), None, None


def gather(table: Tensor, rows: Tensor) -> Tensor:
    """This replaces `table[rows]`, whose gradient is summed in an order that varies between runs."""
    return table.index_select(0, rows.flatten()).view(*rows.shape, *table.shape[1:])


def pair_scores(user_vectors: Tensor, item_vectors: Tensor, users: Tensor, items: Tensor) -> Tensor:
    """Return the dot product of each user's vector with each item in that user's row of `items`."""
    assert user_vectors.shape[1] == item_vectors.shape[1] and len(users) == len(items), "kernels check no bounds"
    if user_vectors.device.type != "cpu":
        return torch.einsum("bd,bjd->bj", user_vectors[users], item_vectors[items])
    scores: Tensor = _PairDots.apply(user_vectors, item_vectors, users, items)  # type: ignore[no-untyped-call]
    return scores


class _PairDots(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *operands: Tensor) -> Tensor:
        ctx.save_for_backward(*operands)
        return torch.from_numpy(pair_dots(*map(to_numpy, operands)))

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, None, None]:
        operands = ctx.saved_tensors
        left, right = (table.new_zeros(table.shape) for table in operands[:2])
        add_pair_gradients(*map(to_numpy, (left, right, *operands, upstream)))
        return left, right, None, None


def unit_length(rows: Tensor) -> Tensor:
    """Scale each row to length one. A row of zeros stays zero."""
    if rows.device.type != "cpu":
        return torch.nn.functional.normalize(rows)
    result: Tensor = _UnitRows.apply(rows)  # type: ignore[no-untyped-call]
    return result


class _UnitRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor) -> Tensor:
        units, scales = map(torch.from_numpy, unit_rows(to_numpy(rows)))
        ctx.save_for_backward(units, scales)
        return units

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> Tensor:
        return torch.from_numpy(unit_rows_gradient(*map(to_numpy, (*ctx.saved_tensors, upstream))))


def weighted_squares(table: Tensor, weights: Tensor) -> Tensor:
    """Compute the weighted sum of the rows' squared norms, in one pass over the table each way."""
    total: Tensor = _WeightedSquares.apply(table, weights)  # type: ignore[no-untyped-call]
    return total


class _WeightedSquares(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, weights: Tensor) -> Tensor:
        ctx.save_for_backward(table, weights)
        return torch.dot(torch.linalg.vector_norm(table, dim=1).square(), weights)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None]:
        table, weights = ctx.saved_tensors
        return table * (2 * upstream * weights)[:, None], None
