"""The part of a score that is a small network's output and not a dot product."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from warmstart.arrays import Array, Arrays

# Items are scored this many at a time, so that the layers stay in the processor's cache.
_CHUNK = 1024


@dataclass(frozen=True, eq=False)
class Tower:
    """Layers over (user; item), each after a ReLU. The first layer is linear, so it is applied to each side apart."""

    items: Array
    """The items' part of the first layer. The user's part is the last coordinates of their vector."""
    layers: list[tuple[Array, Array]]
    """Weights and biases; the last layer has one output."""

    def score(self, vectors: Array) -> Array:
        scores = np.empty((len(vectors), len(self.items)), np.float32)
        for start in range(0, len(self.items), _CHUNK):
            # One column per item makes every step a pass over long rows.
            items = np.ascontiguousarray(self.items[start : start + _CHUNK].T)
            for query, vector in enumerate(vectors[:, -len(items) :].astype(np.float32)):
                values = items + vector[:, None]
                for weight, bias in self.layers:
                    values = weight.T @ np.maximum(values, 0, out=values)
                    values += bias[:, None]
                scores[query, start : start + _CHUNK] = values[0]
        return scores

    def to_arrays(self) -> Arrays:
        arrays = {"items": self.items}
        for number, (weight, bias) in enumerate(self.layers):
            arrays |= {f"weight{number}": weight, f"bias{number}": bias}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        layers = [(arrays[f"weight{number}"], arrays[f"bias{number}"]) for number in range(len(arrays) // 2)]
        return cls(arrays["items"], layers)
