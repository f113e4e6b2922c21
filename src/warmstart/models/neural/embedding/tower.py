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

    def score(self, vectors: Array, chosen: Array | None = None) -> Array:
        """Of every item, or of a row of `chosen` items for each vector."""
        parts = vectors[:, -self.items.shape[1] :].astype(np.float32)
        if chosen is not None:
            return np.array(
                [self._through((self.items[row] + part).T) for row, part in zip(chosen, parts, strict=True)]
            )
        scores = np.empty((len(vectors), len(self.items)), np.float32)
        for start in range(0, len(self.items), _CHUNK):
            # One column per item makes every step a pass over long rows.
            items = np.ascontiguousarray(self.items[start : start + _CHUNK].T)
            for query, part in enumerate(parts):
                scores[query, start : start + _CHUNK] = self._through(items + part[:, None])
        return scores

    def _through(self, values: Array) -> Array:
        for weight, bias in self.layers:
            values = weight.T @ np.maximum(values, 0, out=values)
            values += bias[:, None]
        outputs: Array = values[0]
        return outputs

    def to_arrays(self) -> Arrays:
        arrays = {"items": self.items}
        for number, (weight, bias) in enumerate(self.layers):
            arrays |= {f"weight{number}": weight, f"bias{number}": bias}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        layers = [(arrays[f"weight{number}"], arrays[f"bias{number}"]) for number in range(len(arrays) // 2)]
        return cls(arrays["items"], layers)
