"""The search loop, which `tune` and the studies share. It writes its config file after every trial."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from warmstart.data.dataset import Dataset
from warmstart.errors import WarmstartError, warn
from warmstart.evaluation.configfile import ConfigFile, ModelSearch, Trial, fingerprint
from warmstart.evaluation.protocols import default_protocol
from warmstart.evaluation.report.document import options_text
from warmstart.evaluation.runner import ExperimentRunner
from warmstart.evaluation.runs import EvaluationTask, RunFailure, RunResult, RunSpec
from warmstart.evaluation.specs import ModelSpec

if TYPE_CHECKING:
    from warmstart.evaluation.search import SearchSpace

# A model that fails so many trials, and passes none, is broken whatever its options.
HOPELESS_TRIALS = 3


@dataclass(frozen=True)
class Tuner:
    models: Sequence[ModelSpec]
    metric: str
    seed: int
    path: Path | None
    trials: float
    grid: bool
    seconds: float = math.inf
    widens: bool = False
    """Whether the `trials` stay near the defaults, and more then follow while the best lies on an edge."""
    endings: tuple[str, ...] = ("",)
    """Only the options whose names end in one of these are searched."""

    def resume(self, data: Dataset, protocol: str | None, privacy_limits: bool) -> ConfigFile:
        """Return the stored search, or a new one. Scores of another task are not comparable, so they are refused."""
        settings: dict[str, Any] = {"seed": self.seed, "metric": self.metric} | (
            {"protocol": protocol} if protocol else {}
        )
        if self.path is None or not self.path.exists() or not self.path.stat().st_size:
            settings["protocol"] = protocol or default_protocol(data)
            return ConfigFile(**settings, data=fingerprint(data), privacy_limits=privacy_limits, models={})
        file = ConfigFile.read(self.path, remedy="It would be lost: choose another file.")
        conflicts = ["on other data, or with other data options"] * (file.data != fingerprint(data))
        conflicts += [f"with {key} {getattr(file, key)}" for key in settings if getattr(file, key) != settings[key]]
        conflicts += ["with the privacy limits"] * (file.privacy_limits and not privacy_limits)
        for model in self.models:
            search = file.models.get(model.label)
            if search is not None and search.error is None and search.fixed != _fixed_options(model):
                conflicts.append(f"of {model.label} with {options_text(search.fixed) or 'no option'} fixed")
        if conflicts:
            remedy = "Repeat its settings to resume it, or choose another file."
            raise WarmstartError(f"{self.path} holds a search {conflicts[0]}. {remedy}")
        if privacy_limits and not file.privacy_limits:
            warn(f"{self.path} was begun without the privacy limits, and goes on so. For them, choose another file.")
        return file

    def search(self, file: ConfigFile, task: EvaluationTask, runner: ExperimentRunner) -> ConfigFile:
        """A cluster searches all the models together, and one process searches them in turn."""
        searches = {}
        for model in self.models:
            search = file.models.get(model.label)
            if search is None or search.error is not None:
                search = ModelSearch(fixed=_fixed_options(model), reconstruction=model.model_type.reconstruction)
            else:
                runner.announce(f"{model.label}: resuming after trial {len(search.trials)}.")
            searches[model.label] = search
        for models in [self.models] if runner.workers.remote else [[model] for model in self.models]:
            while self._run_round(models, searches, file, task, runner, widening=False):
                pass
            while self.widens and self._run_round(models, searches, file, task, runner, widening=True):
                pass
        return file

    def _run_round(
        self,
        models: Sequence[ModelSpec],
        searches: dict[str, ModelSearch],
        file: ConfigFile,
        task: EvaluationTask,
        runner: ExperimentRunner,
        widening: bool,
    ) -> bool:
        """Return whether there was anything left to try."""
        plan = self._past_edge if widening else self._next_round
        specs = (
            RunSpec(model.with_options(**options), self.seed, validation=True)
            for model in models
            for options in plan(self.space_of(model, task), searches[model.label])
        )
        any_run = False
        for spec, outcome in runner.run(task, specs):
            # A cluster runs a whole round, and so may run past the point where one process would have stopped.
            search = searches[spec.model.label]
            if not (widening or self._goes_on(search)):
                continue
            search.add(trial := self._trial(spec, outcome))
            file.models[spec.model.label], any_run = search, True
            if self.path is not None:
                file.write(self.path)
            tried = options_text(trial.options) or "defaults"
            news = f"failed: {trial.error}" if trial.score is None else f"{self.metric} {trial.score:.4f}"
            runner.announce(f"{spec.model.label}, trial {len(search.trials)} ({tried}): {news}")
        return any_run

    def space_of(self, model: ModelSpec, task: EvaluationTask) -> "SearchSpace":
        # Optuna is an optional dependency.
        from warmstart.evaluation.search import SearchSpace

        declared = task.search_space(model.choice.config, self.grid)
        return SearchSpace.of(
            model, {name: declared[name] for name in declared if name.endswith(self.endings)}, self.grid
        )

    def _next_round(self, space: "SearchSpace", search: ModelSearch) -> Iterator[dict[str, Any]]:
        from warmstart.evaluation.search import ROUND

        planned, space = list(search.trials), space.near_defaults() if self.widens else space
        for _ in range(len(planned), int(min(self.trials, (len(planned) // ROUND + 1) * ROUND))):
            if self._goes_on(search) and (options := space.propose(planned, self.seed)) is not None:
                planned.append(Trial(options=options))
                yield options

    def _past_edge(self, space: "SearchSpace", search: ModelSearch) -> Iterator[dict[str, Any]]:
        if (options := space.past_edge(search.trials)) is not None:
            yield options

    def _trial(self, spec: RunSpec, outcome: RunResult | RunFailure) -> Trial:
        """The score is the mean over the queries of all scenarios."""
        options = dict(spec.model.overrides)
        if isinstance(outcome, RunFailure):
            return Trial(options=options, seconds=outcome.seconds, error=outcome.reason)
        score = np.concatenate([each.values[self.metric] for each in outcome.scenarios.values()]).mean()
        return Trial(options=options, score=float(score), seconds=outcome.seconds, hit_cap=outcome.hit_cap)

    def _goes_on(self, search: ModelSearch) -> bool:
        most = min(self.trials, HOPELESS_TRIALS) if search.score is None else self.trials
        return len(search.trials) < most and sum(trial.seconds for trial in search.trials) < self.seconds


def _fixed_options(model: ModelSpec) -> dict[str, Any]:
    """They are parsed values, so that the text `5` and the number are one setting."""
    return {name: value for name, value in model.all_options.items() if name in model.options}
