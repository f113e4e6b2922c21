"""An embedding model learns a vector for each user in its data, and folds everybody else in."""

from abc import abstractmethod
from collections.abc import Mapping
from functools import partial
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
    """A model that is slow to score validates on this share of the usual number of users."""

    def __init__(self, space: EmbeddingSpace) -> None:
        self.space = space

    @staticmethod
    @abstractmethod
    def learn(fit: "FitPass", config: Any) -> FoldIn:
        """Train the stages. Import the network inside this method, so that answering does not import torch."""

    @classmethod
    def fit(cls, data: Dataset, config: EmbeddingConfig, run: Run) -> Self:
        from warmstart.models.neural.embedding.fitting import fit_embeddings

        if cls.social and not data.friends.nnz:
            warn(
                f"there are no friendships, so {cls.__name__} learns from the interactions alone. "
                "Give --friends FILE (`friends=` in Python) to use it in full."
            )
        learn = partial(cls.learn, config=config)
        fold_in, weights = fit_embeddings(data, config, run, learn, validation_size=cls.validation_size)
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
