"""The ranker's parts are dataclasses of arrays and of other parts, and are all stored in one way."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from warmstart.arrays import Array, Arrays, nest, unnest

# This marks a field whose values have been through `round_to_half`, so that half precision stores them exactly.
HALF = {"half": True}


def round_to_half(values: Array) -> Array:
    return np.ascontiguousarray(values.astype(np.float16), np.float32)


@dataclass(frozen=True, eq=False)
class Stored:
    """A field's name is its key in the model file, so renaming one needs a migration."""

    def to_arrays(self) -> Arrays:
        arrays: Arrays = {}
        for field in fields(self):
            value = getattr(self, field.name)
            if hasattr(value, "to_arrays"):
                arrays |= nest(field.name, value.to_arrays())
            else:
                arrays[field.name] = np.atleast_1d(value.astype(np.float16) if field.metadata == HALF else value)
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        values: dict[str, Any] = {}
        for field in fields(cls):
            if hasattr(field.type, "from_arrays"):
                values[field.name] = field.type.from_arrays(unnest(field.name, arrays))
            elif field.type is int:
                values[field.name] = int(arrays[field.name][0])
            else:
                array = arrays[field.name]
                values[field.name] = array.astype(np.float32, copy=False) if field.metadata == HALF else array
        return cls(**values)
