"""These layers draw from a generator of their own, since torch's layers would read and change its global one."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from warmstart.arrays import Array
from warmstart.training.operators import to_numpy


class Dense(torch.nn.Module):
    """This is an affine map with Glorot's uniform initialisation."""

    def __init__(self, inputs: int, outputs: int, rng: np.random.Generator) -> None:
        super().__init__()
        bound = np.sqrt(6 / (inputs + outputs))
        self.weight = torch.nn.Parameter(
            torch.tensor(rng.uniform(-bound, bound, (inputs, outputs)), dtype=torch.float32)
        )
        self.bias = torch.nn.Parameter(torch.zeros(outputs))

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.addmm(self.bias, inputs, self.weight)

    def arrays(self) -> tuple[Array, Array]:
        return np.array(to_numpy(self.weight)), np.array(to_numpy(self.bias))


class Dropout(torch.nn.Module):
    def __init__(self, share: float, rng: np.random.Generator) -> None:
        super().__init__()
        self._share, self._rng = share, rng

    def forward(self, inputs: Tensor) -> Tensor:
        if not self.training or not self._share:
            return inputs
        kept = self._rng.integers(2**16, size=inputs.shape, dtype=np.uint16) >= int(self._share * 2**16)
        return inputs * torch.from_numpy(kept * np.float32(1 / (1 - self._share))).to(inputs.device)


class Perceptron(torch.nn.Module):
    """This multilayer perceptron has a ReLU and dropout before each of its layers."""

    def __init__(self, widths: list[int], rng: np.random.Generator, dropout: float = 0.0) -> None:
        super().__init__()
        self.layers = [Dense(inputs, outputs, rng) for inputs, outputs in pairwise(widths)]
        self._registered = torch.nn.ModuleList(self.layers)
        self._dropout = Dropout(dropout, rng)

    def forward(self, values: Tensor) -> Tensor:
        for layer in self.layers:
            values = layer(self._dropout(values.relu()))
        return values


class NodeDropout(Dropout):
    """A dropped node sends no message in this step, and the others' are scaled up (van den Berg et al., 2018)."""

    def factors(self, table: Tensor) -> Tensor | None:
        """Return a column with a factor for each row, or None where nothing is dropped."""
        if not self.training or not self._share:
            return None
        return super().forward(table.new_ones(len(table), 1))

    def forward(self, inputs: Tensor) -> Tensor:
        return scaled(inputs, self.factors(inputs))


def scaled(table: Tensor, factors: Tensor | None) -> Tensor:
    return table if factors is None else table * factors
