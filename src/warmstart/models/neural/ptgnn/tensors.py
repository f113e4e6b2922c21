"""Small pieces that the encoder, the meta learner and the sampler share."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from warmstart.arrays import Array
from warmstart.training.operators import gather


def beside(tensor: Tensor, array: Array) -> Tensor:
    """The array, on that tensor's device."""
    return torch.from_numpy(np.ascontiguousarray(array)).to(tensor.device)


def take(tensor: Tensor, rows: Array) -> Tensor:
    return gather(tensor, beside(tensor, rows))


def sums(values: Tensor, groups: Array, count: int) -> Tensor:
    return values.new_zeros(count, *values.shape[1:]).index_add(0, beside(values, groups), values)


class ByKind(torch.nn.Module):
    """One module for the rows of users and another for those of items."""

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
