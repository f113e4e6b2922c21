"""What a study's function is given: its data and budget, and a way to tune and measure models."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from warmstart.data.dataset import Dataset
from warmstart.errors import WarmstartError
from warmstart.evaluation.configfile import ConfigFile, ModelSearch, fingerprint
from warmstart.evaluation.protocols import find_protocol
from warmstart.evaluation.runner import ExperimentRunner
from warmstart.evaluation.runs import EvaluationTask, ModelRuns, RunSpec
from warmstart.evaluation.specs import ModelSpec
from warmstart.evaluation.tuner import Tuner
from warmstart.studies.budgets import StudyBudget
from warmstart.studies.tasks import SPLIT_SEED, STORED_METRICS, StudyRankingTask

Key = TypeVar("Key", bound=Hashable)
# The best values of these options change with the data's size and density.
TUNED_AGAIN = "learning_rate", "l2", "layers", "neighbours"


class MeasuredModel(NamedTuple):
    runs: ModelRuns
    task_key: dict[str, Any]
    trials: int


@dataclass
class StudyContext:
    data: Dataset
    folder: Path
    budget: StudyBudget
    config: ConfigFile | None
    """With these tuned options, the study tunes only the rows in `to_tune`."""
    to_tune: Sequence[str]
    more_models: Sequence[str]
    device: str
    runner: ExperimentRunner
    measured: list[MeasuredModel] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def task(self, protocol: str = "paper", dropped: float = 0.0) -> StudyRankingTask:
        return StudyRankingTask.of(self.data, self.device, protocol, dropped)

    def untuned(self, model: str) -> ModelSpec:
        return ModelSpec(model, shared=self.budget.options)

    def measure(
        self,
        task: EvaluationTask,
        models: Mapping[Key, ModelSpec],
        *,
        tuned_on: EvaluationTask | None = None,
        seeds: Sequence[int] | None = None,
        optional: Collection[Key] = (),
    ) -> dict[Key, ModelRuns]:
        """An `optional` model that fails is left out. Another ends the study, once all the rest have been run."""
        searches = self._tune(tuned_on or task, [*dict.fromkeys(model.label for model in models.values())])
        tuned = {key: searches.get(model.label, ModelSearch()) for key, model in models.items()}
        specs = [RunSpec(replace(models[key], tuned=tuned[key].options, shared=self.budget.options)) for key in models]
        finished, failures = self.runner.run_seeds(task, specs, seeds or self.budget.seeds)
        self.failures |= failures
        for key, model in models.items():
            if (reason := failures.get(str(model))) and key not in optional:
                raise WarmstartError(f"{model} failed: {reason} The study needs it. The finished runs are kept.")
        results = {key: finished[str(model)] for key, model in models.items() if str(model) in finished}
        self.measured += [MeasuredModel(runs, task.cache_key, len(tuned[key].trials)) for key, runs in results.items()]
        self.note(f"Protocol {task.protocol}: {find_protocol(task.protocol).summary}")
        self.note(*next(iter(results.values())).first.notes)
        return results

    def note(self, *notes: str) -> None:
        self.notes += [note for note in notes if note not in self.notes]

    def _tune(self, task: EvaluationTask, labels: list[str]) -> dict[str, ModelSearch]:
        models = [model for model in map(self.untuned, labels) if model.choice.config.search_space]
        if self.config is None and not (models and self.budget.trials):
            self.note("No model was tuned.")
            return {}
        found = self._search(task, models) if self.config is None else self._beside_config(task, models, self.config)
        searches = {label: search for label, search in found.items() if search.error is None}
        if untuned := [model.label for model in models if model.label not in searches]:
            self.note(f"Not tuned: {', '.join(untuned)}.")
        return searches

    def _beside_config(self, task: EvaluationTask, models: list[ModelSpec], file: ConfigFile) -> dict[str, ModelSearch]:
        own = [model for model in models if model.label in self.to_tune and self.budget.trials]
        whose, others = "this" if file.data == fingerprint(self.data) else "other", "other " * bool(own)
        self.note(f"The {others}options were tuned on {whose} data, under protocol {file.protocol}, seed {file.seed}.")
        return file.models | (self._search(task, own) if own else {})

    def _search(self, task: EvaluationTask, models: list[ModelSpec]) -> dict[str, ModelSearch]:
        path, budget = self.folder / f"tuned-{task.protocol}.json", self.budget
        metric, what = STORED_METRICS[task.protocol][0], "options"
        tuner = Tuner(models, metric, SPLIT_SEED, path, budget.trials, budget.grid, widens=not budget.grid)
        if self.config is not None:
            tuner = replace(tuner, endings=TUNED_AGAIN)
            what = f"step sizes, L2s, depths and neighbour counts of {'; '.join(model.label for model in models)}"
        file = tuner.search(tuner.resume(self.data, task.protocol, privacy_limits=False), task, self.runner)
        self.note(f"The {what} were tuned on the validation data of protocol {task.protocol}.")
        for model in models if tuner.widens else ():
            if names := tuner.space_of(model, task).at_edge(file.models[model.label].trials):
                self.note(f"The best {' and '.join(names)} of {model.label} lay at the end of the declared values.")
        return {model.label: file.models[model.label] for model in models}


def by_name(*models: str) -> dict[str, ModelSpec]:
    return {model: ModelSpec(model) for model in models}
