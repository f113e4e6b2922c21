"""The base of models that learn a vector per user, and fold everybody else in."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

from warmstart.arrays import Array, Arrays
from warmstart.data.batch import QueryBatch
from warmstart.data.dataset import Dataset
from warmstart.errors import warn
from warmstart.models.base import Model
from warmstart.models.neural.embedding.config import EmbeddingConfig
from warmstart.models.neural.embedding.fold_in import FoldIn
from warmstart.models.neural.embedding.space import EmbeddingSpace
from warmstart.models.new_items import NewItems
from warmstart.training.run import Run

if TYPE_CHECKING:
    from warmstart.models.neural.embedding.fitting import FitPass


class EmbeddingModel(Model):
    needs_torch = True
    validation_size: ClassVar[float] = 1.0
    """The share of the usual validation users: less for a model that is slow to score."""

    def __init__(self, space: EmbeddingSpace) -> None:
        self.space = space

    @staticmethod
    @abstractmethod
    def learn(current: "FitPass", config: Any) -> FoldIn:
        """Train the stages. The network is imported in here, so that answering does not import torch."""

    @classmethod
    def fit(cls, data: Dataset, config: EmbeddingConfig, run: Run) -> Self:
        from warmstart.models.neural.embedding.fitting import fit_embeddings

        if cls.social and not data.friends.nnz:
            warn(
                f"there are no friendships, so {cls.__name__} learns from the interactions alone. "
                "Give --friends FILE (`friends=` in Python) to use it in full."
            )
        fold_in, _, weights = fit_embeddings(
            data, config, run, lambda current: (cls.learn(current, config), None), None, cls.validation_size
        )
        return cls(fold_in.space(weights))

    def score(self, queries: QueryBatch) -> Array:
        return self.space.score(queries)

    def user_item_vectors(self) -> tuple[Array, Array] | None:
        return self.space.factors

    def similarity_profiles(self, new: NewItems) -> Array:
        return new.audience_profiles(self.space.users)

    def to_arrays_without(self, users: Array, items: Array) -> Arrays:
        return self.space.without(users, items).to_arrays()

    def to_arrays(self) -> Arrays:
        return self.space.to_arrays()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], data: Dataset, config: EmbeddingConfig) -> Self:
        return cls(EmbeddingSpace.from_arrays(arrays))
