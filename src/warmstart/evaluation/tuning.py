"""`tune`: search each model's options on a protocol's validation form."""

import math
import os
import re
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from warmstart.compute.workers import Workers, workers_at
from warmstart.data.dataset import Dataset
from warmstart.errors import WarmstartError, require_extra, warn, whole_number
from warmstart.evaluation.bench import Bench, ExamBench
from warmstart.evaluation.checks import announce, check_device
from warmstart.evaluation.configfile import CONFIG, ConfigFile, Search, Trial, fingerprint
from warmstart.evaluation.entrants import Entrant, Models, enter
from warmstart.evaluation.protocols import DEFAULT_PROTOCOL, find_protocol
from warmstart.evaluation.tuned import Tuning
from warmstart.metrics import ACCURACY
from warmstart.models.fitting import check_dataset, checked_seed
from warmstart.models.registry import DEFAULT_MODEL
from warmstart.persistence.files import check_writable

DEFAULT_TRIALS = 20
# A model that fails so many trials, and passes none, is broken whatever its options.
HOPELESS_TRIALS = 3


def tune(
    data: Dataset,
    models: Models = DEFAULT_MODEL,
    *,
    protocol: str = DEFAULT_PROTOCOL,
    metric: str | None = None,
    trials: int | None = None,
    seconds: float | None = None,
    grid: bool = False,
    seed: int = 0,
    options: Mapping[str, Any] | None = None,
    config: str | os.PathLike[str] | None = None,
    device: str = "cpu",
    progress: bool | None = None,
    threads: int | None = None,
    cluster: Any = None,
) -> Tuning:
    """Search for each model's best options. One that fails is listed in `failures`. Needs the `studies` extra.

    Args:
        data: The whole of it, as `evaluate` gets it. The test answers of `seed` are set aside here.
        models: Names, perhaps with options (`"sgp:distill=literal"`), or your own classes.
        protocol: As in `evaluate`.
        metric: What to maximise, over the queries of all the protocol's scenarios. By default, NDCG at its cut-off.
        trials: The most trials of each model, earlier ones included; 20 unless `seconds` or `grid` is given.
        seconds: Start no trial of a model once its trials have taken this long.
        grid: Search the SGP paper's grid, to its end unless `trials` or `seconds` stops it.
        seed: Draws the split, and seeds the fits and the search.
        options: Model options, each for the models that have it. They and the inline ones are not searched.
        config: The file to write after every trial, and to resume from if it exists.
        device: Where torch trains, such as `"cuda"`.
        progress: Report on standard error; by default, when that is a terminal.
        threads: For each trial. By default all the cores that this process may use, or on a cluster, one.
        cluster: `"local"`, or a Dask scheduler's address or client. Four trials of each model then run at once.
    """
    plan = TuningPlan.check(models, protocol, metric, trials, seconds, grid, seed, options, config, device)
    with workers_at(cluster, threads) as workers:
        tuning = plan.run(data, progress, workers)
    for label, reason in plan.failures(tuning).items():
        warn(f"{label} failed, and has no tuned options: {reason}")
    return tuning


@dataclass(frozen=True)
class TuningPlan:
    """What `tune` was asked for. It can be checked before any data is read."""

    entrants: list[Entrant]
    protocol: str
    metric: str
    trials: float
    seconds: float
    grid: bool
    seed: int
    path: Path | None
    device: str

    @classmethod
    def check(
        cls,
        models: Models,
        protocol: str,
        metric: str | None,
        trials: int | None,
        seconds: float | None,
        grid: bool,
        seed: int,
        options: Mapping[str, Any] | None,
        config: str | os.PathLike[str] | None,
        device: str,
    ) -> Self:
        require_extra("studies", "tuning", "optuna")
        entrants = enter(models, options or {})
        if not find_protocol(protocol).about_users:
            raise WarmstartError(
                f"protocol {protocol} ranks no items for users, so options tuned on it would not suit a fit. "
                "Use --protocol extrinsic or cold-items."
            )
        if metric is None:
            metric = f"ndcg@{find_protocol(protocol).cutoffs[0]}"
        if not re.fullmatch(rf"({'|'.join(ACCURACY)})@[1-9][0-9]{{0,8}}", str(metric)):
            raise WarmstartError(f"cannot tune for {metric!r}. Give one of {', '.join(ACCURACY)}, like ndcg@10.")
        if seconds is not None and not (isinstance(seconds, int | float) and 0 < seconds < math.inf):
            raise WarmstartError(f"seconds must be a number above 0, not {seconds!r}.")
        unless_given = math.inf if grid or seconds else DEFAULT_TRIALS
        most = unless_given if trials is None else whole_number(trials, "trials")
        path = None if config is None else Path(config)
        if path is not None:
            check_writable(path, CONFIG)
        check_device(device)
        return cls(entrants, protocol, metric, most, seconds or math.inf, grid, checked_seed(seed), path, device)

    def run(self, data: Dataset, progress: bool | None, workers: Workers) -> Tuning:
        check_dataset(data, "tune")
        exam = find_protocol(self.protocol).exam(data, self.seed, validation=True)
        bench = ExamBench(exam, self.metric, self.device, False if progress is False or workers.remote else None)
        return self.search(data, bench, progress, workers)

    def search(self, data: Dataset, bench: Bench, progress: bool | None, workers: Workers) -> Tuning:
        file = self._resume(data)
        searches = [(entrant, _search_of(entrant, file, progress)) for entrant in self.entrants]
        for together in [searches] if workers.remote else [[each] for each in searches]:
            while self._run_round(together, bench, file, progress, workers):
                pass
        return Tuning(file)

    def _run_round(
        self,
        searches: list[tuple[Entrant, Search]],
        bench: Bench,
        file: ConfigFile,
        progress: bool | None,
        workers: Workers,
    ) -> bool:
        """Whether there was anything left to try."""
        from warmstart.evaluation.search import ROUND, Space

        called, any_run = deque[Search](), False

        def jobs() -> Iterator[tuple[Entrant, dict[str, Any]]]:
            for entrant, search in searches:
                planned = list(search.trials)
                space = Space.of(entrant, bench.values_to_try(entrant.choice.config, self.grid), self.grid)
                for _ in range(len(planned), int(min(self.trials, (len(planned) // ROUND + 1) * ROUND))):
                    if self._goes_on(search) and (options := space.propose(planned, self.seed)) is not None:
                        planned.append(Trial(options=options))
                        called.append(search)
                        yield entrant, options

        labels = {id(search): entrant.label for entrant, search in searches}
        for trial in workers.map(Bench.run, bench, jobs(), if_fatal=lambda job, why: Trial(options=job[1], error=why)):
            # A cluster runs a whole round, and so may run past the point where one process would have stopped.
            if not self._goes_on(search := called.popleft()):
                continue
            search.add(trial)
            file.models[label := labels[id(search)]], any_run = search, True
            if self.path is not None:
                file.write(self.path)
            tried = " ".join(f"{name}={value}" for name, value in trial.options.items()) or "defaults"
            outcome = f"failed: {trial.error}" if trial.score is None else f"{self.metric} {trial.score:.4f}"
            announce(progress, f"{label}, trial {len(search.trials)} ({tried}): {outcome}")
        return any_run

    def failures(self, tuning: Tuning) -> dict[str, str]:
        """Those of this run, since the file may hold other models."""
        labels = {entrant.label for entrant in self.entrants}
        return {label: reason for label, reason in tuning.failures.items() if label in labels}

    def _goes_on(self, search: Search) -> bool:
        most = min(self.trials, HOPELESS_TRIALS) if search.score is None else self.trials
        return len(search.trials) < most and sum(trial.seconds for trial in search.trials) < self.seconds

    def _resume(self, data: Dataset) -> ConfigFile:
        """Scores from another exam cannot be compared with this one's, and are not ours to overwrite."""
        fresh = ConfigFile(
            protocol=self.protocol, seed=self.seed, metric=self.metric, data=fingerprint(data), models={}
        )
        if self.path is None or not self.path.exists() or not self.path.stat().st_size:
            return fresh
        remedy = "Repeat its settings to resume it, or choose another file."
        file = ConfigFile.read(self.path, remedy="It would be lost: choose another file.")
        if file.data != fresh.data:
            raise WarmstartError(f"{self.path} holds a search on other data, or with other data options. {remedy}")
        for name in ("protocol", "seed", "metric"):
            if getattr(file, name) != getattr(fresh, name):
                raise WarmstartError(f"{self.path} holds a search with {name} {getattr(file, name)}. {remedy}")
        for entrant in self.entrants:
            search = file.models.get(entrant.label)
            if search is not None and search.error is None and search.fixed != _fixed(entrant):
                fixed = " ".join(f"{name}={value}" for name, value in search.fixed.items()) or "no option"
                raise WarmstartError(f"{self.path} holds a search of {entrant.label} with {fixed} fixed. {remedy}")
        return file


def _search_of(entrant: Entrant, file: ConfigFile, progress: bool | None) -> Search:
    search = file.models.get(entrant.label)
    if search is None or search.error is not None:
        return Search(fixed=_fixed(entrant), reconstruction=entrant.choice.model_type.reconstruction)
    announce(progress, f"{entrant.label}: resuming after trial {len(search.trials)}.")
    return search


def _fixed(entrant: Entrant) -> dict[str, Any]:
    """As values, so that the text `5` and the number are one setting."""
    return entrant.choice.config.model_dump(mode="json", include=set(entrant.options))
