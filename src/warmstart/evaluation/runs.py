"""What a run is and what it gives. A run fits one model with one seed, and measures it on one task."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from warmstart.arrays import Array
from warmstart.data.dataset import Dataset
from warmstart.evaluation.significance import MetricSample
from warmstart.evaluation.specs import ModelSpec
from warmstart.models.base import Config

FELL_BACK = "fell_back"


class RunSpec(NamedTuple):
    model: ModelSpec
    seed: int = 0
    shuffled: bool = False
    """Whether the friendships are shuffled, as a control."""
    validation: bool = False
    """Whether the run is measured on validation data, as a trial of a search is."""

    @property
    def label(self) -> str:
        return f"{self.model}{' (shuffled graph)' * self.shuffled}"


@dataclass(frozen=True, eq=False)
class PerUserMetrics:
    """It holds how a model did in one scenario. A stored run keeps only `users` and `values`."""

    users: Array
    values: dict[str, Array]
    """Each metric has a value for each user. `FELL_BACK` marks the users who got the popular list."""
    coverage: dict[str, float] = field(default_factory=dict)
    left_out: dict[str, Array] = field(default_factory=dict)
    named_friends: bool = False
    unit: str = "user"


@dataclass(frozen=True, eq=False)
class RunResult:
    scenarios: dict[str, PerUserMetrics]
    fit_seconds: float = 0.0
    hit_cap: bool = False
    validation: float | None = None
    """The last stage of training stopped at this score."""
    notes: Sequence[str] = ()
    seconds: float = 0.0
    """The runner sets this time, which includes the measuring."""
    environment: Mapping[str, Any] = field(default_factory=dict)
    """The runner records the `threads`, the `device` and the libraries' `versions` here."""


class RunFailure(NamedTuple):
    reason: str
    seconds: float = 0.0


@dataclass(eq=False, kw_only=True)
class EvaluationTask(ABC):
    """A task holds all that the runs of an experiment share, so that a worker is sent it only once."""

    data: Dataset
    protocol: str
    split_seed: int | None
    """Without it, each run's own seed draws the split."""
    device: str
    quiet: bool = True
    """Whether fits hide their progress bars even on a terminal."""

    @abstractmethod
    def run(self, spec: RunSpec) -> RunResult: ...

    def seed_of_split(self, seed: int) -> int:
        return seed if self.split_seed is None else self.split_seed

    def search_space(self, config: Config, grid: bool) -> Mapping[str, Sequence[Any]]:
        return config.values_to_try(grid)

    @property
    def cache_key(self) -> dict[str, Any]:
        """A stored run is found by this, beside its model, options and seed."""
        return {"protocol": self.protocol}


@dataclass(frozen=True)
class ModelRuns:
    """It holds one model's results, by seed."""

    model: ModelSpec
    results: dict[int, RunResult]
    shuffled: bool = False

    @property
    def first(self) -> RunResult:
        return next(iter(self.results.values()))

    @property
    def hit_cap(self) -> bool:
        return any(result.hit_cap for result in self.results.values())

    def in_scenario(self, scenario: str) -> list[PerUserMetrics]:
        return [result.scenarios[scenario] for result in self.results.values()]

    def sample(self, metric: str, scenario: str | None = None) -> MetricSample:
        """The default is the first scenario."""
        seeds = self.in_scenario(scenario or next(iter(self.first.scenarios)))
        users = np.unique(np.concatenate([each.users for each in seeds]))
        by_seed = np.full((len(seeds), len(users)), np.nan)
        for values, each in zip(by_seed, seeds, strict=True):
            values[np.searchsorted(users, each.users)] = each.values[metric]
        flags = {"epoch cap": self.hit_cap, "reconstruction": self.model.model_type.reconstruction}
        return MetricSample(metric, users, by_seed, frozenset(flag for flag, applies in flags.items() if applies))
