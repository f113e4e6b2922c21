"""The encoder, the meta learner and the sampler share these tensor operations."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from warmstart.arrays import Array
from warmstart.training.operators import gather


def tensor_like(tensor: Tensor, array: Array) -> Tensor:
    """Return the array as a tensor on the same device as `tensor`."""
    return torch.from_numpy(np.ascontiguousarray(array)).to(tensor.device)


def take(tensor: Tensor, rows: Array) -> Tensor:
    return gather(tensor, tensor_like(tensor, rows))


def segment_sum(values: Tensor, groups: Array, count: int) -> Tensor:
    return values.new_zeros(count, *values.shape[1:]).index_add(0, tensor_like(values, groups), values)


class PerNodeType(torch.nn.Module):
    """It applies one module to the rows of users and another to those of items."""

    def __init__(self, make: Callable[[], torch.nn.Module]) -> None:
        super().__init__()
        self.users, self.items = make(), make()

    def forward(self, is_item: Array, *inputs: Tensor) -> Tensor:
        if is_item.all() or not is_item.any():
            outputs: Tensor = (self.items if is_item.any() else self.users)(*inputs)
            return outputs
        rows = np.flatnonzero(~is_item), np.flatnonzero(is_item)
        parts = zip((self.users, self.items), rows, strict=True)
        outputs = torch.cat([module(*(take(tensor, own) for tensor in inputs)) for module, own in parts])
        return take(outputs, np.argsort(np.concatenate(rows)))
