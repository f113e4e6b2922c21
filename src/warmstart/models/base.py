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
from warmstart.models.calibration import calibrated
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

    def values_to_try(self, grid: bool) -> Mapping[str, Sequence[Any]]:
        """Internal. The space that a search of this kind covers."""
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
    """Whether a query with none of those parts is answered by what is trending."""
    follows_trends: ClassVar[bool] = True
    """Internal. Without it, that answer is by all-time popularity."""
    is_live: ClassVar[bool] = False
    """Internal. Whether it is a `LiveModel`."""
    reads_content: ClassVar[bool] = False
    """Internal. Whether it scores the items that a request holds back, by their content alone."""
    applies_factors: ClassVar[bool] = False
    """Internal. Whether it applies a request's `log_factors` itself, as it must if it scores only a shortlist."""
    social: ClassVar[bool] = False
    """Whether the method itself rests on friendships. Other models meet friends only in a query."""
    reconstruction: ClassVar[bool] = False
    """Whether we rebuilt it from an outline, without its paper. Every table that names it says so."""
    needs_torch: ClassVar[bool] = False
    """Internal. Whether its fit imports torch, which the `neural` extra installs."""
    fits_on_cluster: ClassVar[bool] = False
    """Internal. Whether its fit hands tasks to `run.workers`."""

    @classmethod
    @abstractmethod
    def fit(cls, data: Dataset, config: Any, run: Run) -> Self:
        """A class method. `config` is an instance of `config_type`."""

    @classmethod
    def fit_from_pretrained(cls, pretrained: "Model", data: Dataset, config: Any, run: Run) -> tuple["Model", Config]:
        """Internal. Fine-tune another model's pre-trained stage, and return the options that this settles too."""
        raise WarmstartError(
            "--pretrained fine-tunes an SGP or PT-GNN model. Use --model sgp, or --model ptgnn, for both fits."
        )

    @property
    def is_fine_tuned(self) -> bool:
        """Internal. Whether it came from `fit_from_pretrained`, as a refit of it then does."""
        return False

    @property
    def gives_log_odds(self) -> bool:
        """Internal. Whether a score is a logit, as in the neural models, and not a multiple of the odds."""
        return self.needs_torch

    @abstractmethod
    def score(self, queries: QueryBatch) -> Array:
        """Finite scores, queries by items, higher for better. A row must not depend on the other queries."""

    def user_item_vectors(self) -> tuple[Array, Array] | None:
        """Internal. The user and item vectors, where a known user's scores are just their products."""
        return None

    def scorer_with_additions(self, new: NewItems, unheld: Sequence[Description]) -> NewItemScorer:
        """Internal. The new items are those of `new`, then those without users, which by default rank last."""
        scorer = self.scorer_with_new_items(new) if new.audiences.shape[0] else None

        def score(queries: QueryBatch) -> tuple[Array, Array]:
            trained, placed = (
                scorer(queries) if scorer else (np.asarray(self.score(queries)), np.empty((len(queries), 0)))
            )
            lowest = np.minimum(trained.min(axis=1), placed.min(axis=1, initial=0))
            return trained, np.hstack([placed, np.repeat(lowest[:, None] - 1.0, len(unheld), axis=1)])

        return score

    def scorer_with_new_items(self, new: NewItems) -> NewItemScorer:
        """Internal. It scores the new items that have users."""
        return calibrated(new, self.fold_in_new_items)

    def fold_in_new_items(self, new: NewItems) -> NewItemScorer:
        """Internal. A new item scores as its proxies do, which for a dot product folds in their mean vector."""

        def score(queries: QueryBatch) -> tuple[Array, Array]:
            scores = np.asarray(self.score(queries))
            return scores, scores @ new.proxies.T

        return score

    def similarity_profiles(self, new: NewItems) -> Array | Sparse:
        """Internal. A row for each trained item, then for each new one. Similar items have similar rows."""
        return sp.vstack([new.data.interactions.T, new.audiences], format="csr")

    def to_arrays_without(self, users: Array, items: Array) -> Arrays:
        """Internal. As `to_arrays`, less what is kept for these erased users, and the items that only they had."""
        return self.to_arrays()

    @abstractmethod
    def to_arrays(self) -> Arrays:
        """All that was learned, as arrays of numbers."""

    @classmethod
    @abstractmethod
    def from_arrays(cls, arrays: Mapping[str, Array], data: Dataset, config: Any) -> Self:
        """A class method that rebuilds the model. The dataset and the options are stored for it."""
