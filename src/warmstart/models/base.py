"""What a model is: options, a way to fit, a way to score, and plain arrays to be stored as."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from pydantic import BaseModel, ConfigDict, ValidationError

from warmstart.arrays import Array, Arrays, Sparse
from warmstart.data.batch import QueryBatch
from warmstart.data.dataset import Dataset
from warmstart.errors import WarmstartError, unknown_name
from warmstart.models.levelling import levelled
from warmstart.models.new_items import Description, NewItems, NewItemScorer
from warmstart.training.run import Run

_NOT_OPTIONS = ("seed", "device", "pretrained", "threads", "cluster", "checkpoint")
_PRIVACY = ("min_friends", "name_friends", "private")


class Config(BaseModel):
    """A model's options. A field's docstring is its line in `warmstart models NAME`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    search_space: ClassVar[Mapping[str, Sequence[Any]]] = {}
    """The values that `tune` may try, by option."""
    paper_grid: ClassVar[Mapping[str, Sequence[Any]]] = {}
    """The SGP paper's grid, where it covers this model. Otherwise `search_space` is the grid."""

    def _values_to_try(self, grid: bool) -> Mapping[str, Sequence[Any]]:
        return self.paper_grid if grid and self.paper_grid else self.search_space

    @classmethod
    def parse(cls, options: Mapping[str, Any]) -> Self:
        """Check options given as values or as text."""
        for name in options:
            if name in _PRIVACY and name not in cls.model_fields:
                raise WarmstartError(
                    f"{name} is not a model option. See `warmstart privacy --help`, or `set_privacy` in Python."
                )
            if name in _NOT_OPTIONS:
                raise WarmstartError(f"{name} is not a model option: give it as --{name} (`{name}=` in Python).")
            if name not in cls.model_fields:
                raise WarmstartError(unknown_name("option", name, cls.model_fields))
        try:
            return cls.model_validate(options)
        except ValidationError as error:
            fault = error.errors()[0]
            reason = fault["msg"].removeprefix("Value error, ").replace("Input should", "it should")
            subject = f"option {fault['loc'][0]} cannot be {fault['input']!r}: " if fault["loc"] else ""
            raise WarmstartError(f"{subject}{reason}.") from None


class Model(ABC):
    """Models see indices only. IDs, filters, the fallback, ranking and files are the `Recommender`'s job."""

    config_type: ClassVar[type[Config]] = Config
    """The class of its options."""
    uses: ClassVar[tuple[str, ...]] = ("user", "friends", "history")
    """The parts of a query that can shape the scores. `user` means that something is learned per user."""
    falls_back: ClassVar[bool] = True
    """Whether a query with none of those parts is answered by popularity."""
    social: ClassVar[bool] = False
    """Whether the method itself rests on friendships. Other models meet friends only in a query."""
    reconstruction: ClassVar[bool] = False
    """Whether we rebuilt it from an outline, without its paper. Every table that names it says so."""

    @classmethod
    @abstractmethod
    def fit(cls, data: Dataset, config: Any, run: Run) -> Self:
        """A class method. `config` is an instance of `config_type`."""

    @abstractmethod
    def score(self, queries: QueryBatch) -> Array:
        """Finite scores, queries by items, higher for better. A row must not depend on the other queries."""

    def _factors(self) -> tuple[Array, Array] | None:
        """The user and item vectors, where a known user's scores are just their products."""
        return None

    def _with_additions(self, new: NewItems, unheld: Sequence[Description]) -> NewItemScorer:
        """The new items are those of `new`, then those that have no users to go by, which by default rank last."""
        scorer = self._with_new_items(new) if new.audiences.shape[0] else None

        def score(queries: QueryBatch) -> tuple[Array, Array]:
            trained, placed = (
                scorer(queries) if scorer else (np.asarray(self.score(queries)), np.empty((len(queries), 0)))
            )
            lowest = np.minimum(trained.min(axis=1), placed.min(axis=1, initial=0))
            return trained, np.hstack([placed, np.repeat(lowest[:, None] - 1.0, len(unheld), axis=1)])

        return score

    def _with_new_items(self, new: NewItems) -> NewItemScorer:
        return levelled(new, self._fold_in_items)

    def _fold_in_items(self, new: NewItems) -> NewItemScorer:
        """By default a new item scores as its proxies do, which for a dot product folds in their mean vector."""

        def score(queries: QueryBatch) -> tuple[Array, Array]:
            scores = np.asarray(self.score(queries))
            return scores, scores @ new.proxies.T

        return score

    def _unplaced_score(self, of_held: Array) -> float:
        """An item that nobody has scores no more than this, unless the model has placed it by its description."""
        return float(of_held.min())

    def _item_profiles(self, new: NewItems) -> Array | Sparse:
        """A row for each trained item, then for each new one, alike where the items are. By default, their users."""
        return sp.vstack([new.data.interactions.T, new.audiences], format="csr")

    def _arrays_without(self, users: Array, items: Array) -> Arrays:
        """As `to_arrays`, less what is kept for these erased users, and for these items that only they had."""
        return self.to_arrays()

    @abstractmethod
    def to_arrays(self) -> Arrays:
        """All that was learned, as arrays of numbers."""

    @classmethod
    @abstractmethod
    def from_arrays(cls, arrays: Mapping[str, Array], data: Dataset, config: Any) -> Self:
        """A class method that rebuilds the model. The dataset and the options are stored for it."""
