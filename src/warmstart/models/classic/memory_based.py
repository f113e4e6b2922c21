"""Memory-based models score straight from the dataset, so they have nothing to learn or to save."""

from collections.abc import Mapping
from typing import Any, Self

from warmstart.arrays import Array, Arrays
from warmstart.data.dataset import Dataset
from warmstart.models.base import Model
from warmstart.training.run import Run


class MemoryBasedModel(Model):
    def __init__(self, data: Dataset, config: Any) -> None:
        self._data, self._config = data, config

    @classmethod
    def fit(cls, data: Dataset, config: Any, run: Run) -> Self:
        return cls(data, config)

    def to_arrays(self) -> Arrays:
        return {}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], data: Dataset, config: Any) -> Self:
        return cls(data, config)
