"""The base of models that learn nothing beyond the dataset."""

from collections.abc import Mapping
from typing import Self

from warmstart.arrays import Array, Arrays
from warmstart.data.dataset import Dataset
from warmstart.models.base import Config, Model
from warmstart.training.run import Run


class CountingModel(Model):
    def __init__(self, data: Dataset) -> None:
        self._data = data

    @classmethod
    def fit(cls, data: Dataset, config: Config, run: Run) -> Self:
        return cls(data)

    def to_arrays(self) -> Arrays:
        return {}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], data: Dataset, config: Config) -> Self:
        return cls(data)
