"""This multilayer perceptron is trained in NumPy, so that the default model never needs torch."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Self, TypeAlias

import numpy as np
import scipy.linalg

from warmstart.arrays import Array, Arrays
from warmstart.kernels.scoring import dense_layer

WARM_UP, WEIGHT_DECAY, BETA_1, BETA_2 = 0.2, 0.05, 0.9, 0.99

Minibatch: TypeAlias = tuple[Array, Callable[[Array], Array]]
"""The inputs are rows by features, and the function maps the outputs to the gradient of the loss at them."""


@dataclass(frozen=True, eq=False)
class NumpyMLP:
    parameters: list[Array] = field(default_factory=list)
    """Each layer's weights are followed by its biases. Without any layer, the output is zero."""

    @classmethod
    def initialised(cls, widths: Iterable[int], rng: np.random.Generator) -> Self:
        """The last layer starts at zero, since the output is a residual that is added to a prior score."""
        parameters = []
        for inputs, outputs in pairwise(widths):
            parameters += [rng.uniform(-1, 1, (inputs, outputs)) / inputs**0.5, np.zeros(outputs)]
        parameters[-2] *= 0
        return cls([values.astype(np.float32) for values in parameters])

    @classmethod
    def ensemble(cls, members: list[Self]) -> Self:
        """Join the members into one wider network whose output is the mean of theirs."""
        first, *middle, last = zip(*(member.parameters[::2] for member in members), strict=True)
        *hidden, output = zip(*(member.parameters[1::2] for member in members), strict=True)
        weights = np.hstack(first), *(scipy.linalg.block_diag(*each) for each in middle), np.vstack(last) / len(last)
        biases = *map(np.concatenate, hidden), np.mean(output, axis=0)
        return cls([values for layer in zip(weights, biases, strict=True) for values in layer])

    def __call__(self, inputs: Array) -> Array:
        """Map features by rows to outputs by rows."""
        if not self.parameters:
            return np.zeros((1, inputs.shape[1]), np.float32)
        values = np.ascontiguousarray(inputs.T, np.float32)
        for layer in range(0, len(self.parameters), 2):
            values = dense_layer(np.maximum(values, 0) if layer else values, *self.parameters[layer : layer + 2])
        return values.T

    def gradients(self, inputs: Array, loss_gradient: Callable[[Array], Array]) -> list[Array]:
        weights, biases, activations = self.parameters[::2], self.parameters[1::2], [inputs]
        for matrix, bias in zip(weights[:-1], biases[:-1], strict=True):
            activations.append(np.maximum(activations[-1] @ matrix + bias, 0))
        errors = loss_gradient(activations[-1] @ weights[-1] + biases[-1]).astype(inputs.dtype)
        gradients: list[Array] = []
        for layer in reversed(range(len(weights))):
            gradients = [activations[layer].T @ errors, errors.sum(axis=0), *gradients]
            if layer:
                errors = (errors @ weights[layer].T) * (activations[layer] > 0)
        return gradients

    def train(self, sample: Callable[[], Minibatch], steps: int, peak_rate: float, links: Array | None = None) -> Self:
        """Run AdamW in place, with a learning rate that rises linearly and then falls linearly to zero.

        `links` is a mask of the first layer's weights that may differ from zero.
        """
        means, squares = ([np.zeros_like(values) for values in self.parameters] for _ in range(2))
        for step in range(1, steps + 1):
            rate = peak_rate * min(1, step / (WARM_UP * steps), (steps + 1 - step) / ((1 - WARM_UP) * steps))
            gradients = self.gradients(*sample())
            for values, gradient, mean, square in zip(self.parameters, gradients, means, squares, strict=True):
                mean += (1 - BETA_1) * (gradient - mean)
                square += (1 - BETA_2) * (gradient**2 - square)
                direction = mean / (1 - BETA_1**step) / (np.sqrt(square / (1 - BETA_2**step)) + 1e-8)
                values -= rate * (direction + WEIGHT_DECAY * values)
            if links is not None:
                self.parameters[0] *= links
        return self

    def to_arrays(self) -> Arrays:
        return {str(number): values for number, values in enumerate(self.parameters)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls([arrays[str(number)] for number in range(len(arrays))])
