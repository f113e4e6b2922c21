"""A tower is the perceptron that NCF and GraphRec score with. This one runs in NumPy, to answer without torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from warmstart.arrays import Array, Arrays

# Items are scored this many at a time, so that the layers stay in the processor's cache.
_CHUNK = 1024


@dataclass(frozen=True, eq=False)
class Tower:
    """It computes MLP(user; item). The first layer is linear, so it is applied to each side in advance."""

    items: Array
    """This is the items' part of the first layer. A user's part is the last coordinates of their vector."""
    layers: list[tuple[Array, Array]]
    """Each later layer is a weight and a bias, applied after a ReLU. The last has one output."""

    def score(self, vectors: Array, chosen: Array | None = None) -> Array:
        """Score every item, or only a row of `chosen` items for each vector."""
        parts = vectors[:, -self.items.shape[1] :].astype(np.float32)
        if chosen is not None:
            inputs = (self.items[row] + part for row, part in zip(chosen, parts, strict=True))
            return np.array([self._forward(each.T) for each in inputs])
        scores = np.empty((len(vectors), len(self.items)), np.float32)
        for start in range(0, len(self.items), _CHUNK):
            # One column per item makes every step a pass over long rows.
            items = np.ascontiguousarray(self.items[start : start + _CHUNK].T)
            for query, part in enumerate(parts):
                scores[query, start : start + _CHUNK] = self._forward(items + part[:, None])
        return scores

    def _forward(self, values: Array) -> Array:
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
