"""Where the trials of a search are scored."""

import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from warmstart.evaluation.configfile import Trial
from warmstart.evaluation.entrants import Entrant
from warmstart.evaluation.exam import Exam
from warmstart.evaluation.sitting import explain, sit
from warmstart.models.base import Config
from warmstart.models.registry import ModelChoice, choose_model


class Bench(ABC):
    """All that the trials have in common, so that a worker is sent it once."""

    @abstractmethod
    def score(self, choice: ModelChoice) -> tuple[float, bool]:
        """The validation score, and whether training hit its cap."""

    def values_to_try(self, config: Config, grid: bool) -> Mapping[str, Sequence[Any]]:
        return config.values_to_try(grid)

    def run(self, job: tuple[Entrant, dict[str, Any]]) -> Trial:
        (entrant, options), started = job, time.perf_counter()
        try:
            score, hit_cap = self.score(choose_model(entrant.choice.model_type, entrant.options | options))
        except Exception as error:
            return Trial(options=options, seconds=time.perf_counter() - started, error=explain(error))
        return Trial(options=options, score=score, seconds=time.perf_counter() - started, hit_cap=hit_cap)


@dataclass(frozen=True)
class ExamBench(Bench):
    exam: Exam
    metric: str
    device: str
    progress: bool | None

    def score(self, choice: ModelChoice) -> tuple[float, bool]:
        cutoff = int(self.metric.partition("@")[2])
        sitting = sit(self.exam, choice, self.exam.seed, (cutoff,), self.device, self.progress)
        values = np.concatenate([marks.values[self.metric] for marks in sitting.marks.values()])
        return float(values.mean()), sitting.hit_cap
