"""A small perceptron over named features. It is trained in NumPy, so that the default model never needs torch."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import scipy.linalg

from warmstart.arrays import Array, Arrays
from warmstart.data.ids import Strings
from warmstart.kernels.scoring import dense_layer
from warmstart.models.ranker.neighbours import Features
from warmstart.models.ranker.stored import Stored

WARM_UP, WEIGHT_DECAY = 0.2, 0.05
MOMENTUM, SQUARES_MOMENTUM = 0.9, 0.99
SCALING_ROWS = 50_000
# Inputs far outside what training saw would otherwise give scores without bound.
WIDEST_INPUT = 6.0


def table(features: Features, names: Iterable[str], count: int) -> Array:
    """Features by rows."""
    chosen = [features[name] for name in names]
    values = np.empty((len(chosen), count), np.float32)
    for place, feature in enumerate(chosen):
        values[place] = feature
    return values


@dataclass(frozen=True, eq=False)
class Scaling(Stored):
    """Counts, shares and ratios have long tails, so each is read as a logarithm beyond its usual size."""

    names: Strings
    knees: Array
    centres: Array
    gains: Array

    @classmethod
    def of(cls, names: list[str], values: Array) -> Self:
        values = values[:, :: max(1, values.shape[1] // SCALING_ROWS)]
        knees = np.array([[np.median(np.abs(row[row != 0])) / 2 if row.any() else 1] for row in values], np.float32)
        squashed = np.arcsinh(values / knees.reshape(-1, 1))
        spreads = squashed.std(axis=1, keepdims=True)
        gains = np.divide(1, spreads, out=np.zeros_like(spreads), where=spreads > 1e-3)
        return cls(Strings.of(names), knees.reshape(-1, 1), squashed.mean(axis=1, keepdims=True), gains)

    @classmethod
    def empty(cls) -> Self:
        return cls.of([], np.zeros((0, 1), np.float32))

    def scale(self, values: Array) -> Array:
        scaled: Array = ((np.arcsinh(values / self.knees) - self.centres) * self.gains).clip(
            -WIDEST_INPUT, WIDEST_INPUT
        )
        return scaled

    def read(self, features: Features, count: int) -> Array:
        return self.scale(table(features, self._names, count))

    @cached_property
    def _names(self) -> list[str]:
        return list(self.names)


@dataclass(frozen=True, eq=False)
class Network:
    parameters: list[Array]
    """Each layer's weights, then its biases. Without any, the output is zero."""

    @classmethod
    def untrained(cls, widths: Iterable[int], rng: np.random.Generator) -> Self:
        """Its last layer is zero, so it starts by correcting nothing."""
        parameters = []
        for inputs, outputs in pairwise(widths):
            parameters += [rng.uniform(-1, 1, (inputs, outputs)) / inputs**0.5, np.zeros(outputs)]
        parameters[-2] *= 0
        return cls([values.astype(np.float32) for values in parameters])

    @classmethod
    def mean_of(cls, members: list[Self]) -> Self:
        """One wider network whose output is the mean of theirs."""
        first, *middle, last = zip(*(member.parameters[::2] for member in members), strict=True)
        *hidden, output = zip(*(member.parameters[1::2] for member in members), strict=True)
        weights = np.hstack(first), *(scipy.linalg.block_diag(*each) for each in middle), np.vstack(last) / len(last)
        biases = *map(np.concatenate, hidden), np.mean(output, axis=0)
        return cls([values for layer in zip(weights, biases, strict=True) for values in layer])

    def __call__(self, inputs: Array) -> Array:
        """From features by rows to outputs by rows."""
        if not self.parameters:
            return np.zeros((1, inputs.shape[1]), np.float32)
        values = np.ascontiguousarray(inputs.T, np.float32)
        for layer in range(0, len(self.parameters), 2):
            values = dense_layer(np.maximum(values, 0) if layer else values, *self.parameters[layer : layer + 2])
        return values.T

    def gradients(self, inputs: Array, slope: Callable[[Array], Array]) -> list[Array]:
        """`inputs` is rows by features, and `slope` gives the gradient of the loss at the outputs."""
        weights, biases, seen = self.parameters[::2], self.parameters[1::2], [inputs]
        for matrix, bias in zip(weights[:-1], biases[:-1], strict=True):
            seen.append(np.maximum(seen[-1] @ matrix + bias, 0))
        errors = slope(seen[-1] @ weights[-1] + biases[-1]).astype(inputs.dtype)
        gradients: list[Array] = []
        for layer in reversed(range(len(weights))):
            gradients = [seen[layer].T @ errors, errors.sum(axis=0), *gradients]
            if layer:
                errors = (errors @ weights[layer].T) * (seen[layer] > 0)
        return gradients

    def train(self, draw: Callable[[], tuple[Array, Callable[[Array], Array]]], steps: int, rate: float) -> None:
        """AdamW, with a step size that rises and then falls to zero. `draw` gives the arguments of `gradients`."""
        means, squares = ([np.zeros_like(values) for values in self.parameters] for _ in range(2))
        for step in range(1, steps + 1):
            size = rate * min(1, step / (WARM_UP * steps), (steps + 1 - step) / ((1 - WARM_UP) * steps))
            for values, gradient, mean, square in zip(
                self.parameters, self.gradients(*draw()), means, squares, strict=True
            ):
                mean += (1 - MOMENTUM) * (gradient - mean)
                square += (1 - SQUARES_MOMENTUM) * (gradient**2 - square)
                direction = mean / (1 - MOMENTUM**step) / (np.sqrt(square / (1 - SQUARES_MOMENTUM**step)) + 1e-8)
                values -= size * (direction + WEIGHT_DECAY * values)

    def to_arrays(self) -> Arrays:
        return {str(place): values for place, values in enumerate(self.parameters)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls([arrays[str(place)] for place in range(len(arrays))])
