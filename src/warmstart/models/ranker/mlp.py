"""This multilayer perceptron is trained in NumPy, so that the default model never needs torch."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Self, TypeAlias

import numpy as np
import scipy.linalg

from warmstart.arrays import Array, Arrays
from warmstart.compute.threads import thread_count
from warmstart.kernels.scoring import FEWEST_COLUMNS, dense_layer, pass_active, rectify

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
        if (count := inputs.shape[1]) < FEWEST_COLUMNS:
            inputs = np.pad(inputs, ((0, 0), (0, FEWEST_COLUMNS - count)))
        values, last = np.ascontiguousarray(inputs, np.float32), len(self.parameters) - 2
        for layer in range(0, last + 1, 2):
            weights, biases = self.parameters[layer : layer + 2]
            values = dense_layer(values, weights, biases, 0.0 if layer < last else -np.inf)
        return values[:, :count]

    def gradients(self, inputs: Array, loss_gradient: Callable[[Array], Array]) -> list[Array]:
        weights, biases, activations = self.parameters[::2], self.parameters[1::2], [inputs]
        for matrix, bias in zip(weights[:-1], biases[:-1], strict=True):
            activations.append(hidden := activations[-1] @ matrix)
            rectify(hidden, bias)
        errors = loss_gradient(activations[-1] @ weights[-1] + biases[-1]).astype(inputs.dtype)
        gradients, of_biases = list[Array](), errors.sum(axis=0)
        for layer in reversed(range(len(weights))):
            gradients = [activations[layer].T @ errors, of_biases, *gradients]
            if layer:
                # NumPy's product does not use BLAS where the inner dimension is one.
                errors = np.dot(errors, weights[layer].T)
                of_biases = pass_active(errors, activations[layer])
        return gradients

    def train(
        self, batch: Callable[[Array], Minibatch], cases: Array, peak_rate: float, links: Array | None = None
    ) -> Self:
        """Run AdamW in place, with a learning rate that rises linearly and then falls linearly to zero.

        `cases` has a row for each step. `links` is a mask of the first layer's weights that may differ from zero.
        """
        means, squares = ([np.zeros_like(values) for values in self.parameters] for _ in range(2))
        steps, half = len(cases), cases.shape[1] // 2
        for step, gradients in enumerate(self._summed_gradients(batch, cases[:, :half], cases[:, half:]), start=1):
            rate = peak_rate * min(1, step / (WARM_UP * steps), (steps + 1 - step) / ((1 - WARM_UP) * steps))
            for values, gradient, mean, square in zip(self.parameters, gradients, means, squares, strict=True):
                mean += (1 - BETA_1) * (gradient - mean)
                square += (1 - BETA_2) * (gradient**2 - square)
                direction = mean / (1 - BETA_1**step) / (np.sqrt(square / (1 - BETA_2**step)) + 1e-8)
                values -= rate * (direction + WEIGHT_DECAY * values)
            if links is not None:
                self.parameters[0] *= links
        return self

    def _summed_gradients(self, batch: Callable[[Array], Minibatch], *halves: Array) -> Iterator[list[Array]]:
        """A second thread takes half of each step where there is one. The sums are the same either way."""

        def of(cases: Array) -> list[Array]:
            return self.gradients(*batch(cases))

        with ThreadPoolExecutor(1) as pool:
            for own, other in zip(*halves, strict=True):
                second = pool.submit(of, other).result if thread_count() > 1 else partial(of, other)
                yield [*map(np.add, of(own), second())]

    def to_arrays(self) -> Arrays:
        return {str(number): values for number, values in enumerate(self.parameters)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls([arrays[str(number)] for number in range(len(arrays))])
