"""`tune`: search each model's options on a protocol's validation split."""

import math
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from warmstart.compute.cluster import workers_at
from warmstart.data.dataset import Dataset
from warmstart.errors import WarmstartError, require_extra, warn, whole_number
from warmstart.evaluation.checks import check_device
from warmstart.evaluation.configfile import CONFIG
from warmstart.evaluation.protocols import default_protocol, find_protocol
from warmstart.evaluation.ranking import RankingTask
from warmstart.evaluation.runner import ExperimentRunner
from warmstart.evaluation.specs import Models, parse_models
from warmstart.evaluation.tuned import Tuning
from warmstart.evaluation.tuner import Tuner
from warmstart.metrics import ACCURACY
from warmstart.models.fitting import check_dataset, checked_seed
from warmstart.models.registry import DEFAULT_MODEL
from warmstart.persistence.files import check_writable

DEFAULT_TRIALS = 20


def tune(
    data: Dataset,
    models: Models = DEFAULT_MODEL,
    *,
    protocol: str | None = None,
    metric: str | None = None,
    trials: int | None = None,
    seconds: float | None = None,
    grid: bool = False,
    seed: int = 0,
    options: Mapping[str, Any] | None = None,
    config: str | os.PathLike[str] | None = None,
    privacy_limits: bool = True,
    device: str = "cpu",
    progress: bool | None = None,
    threads: int | None = None,
    cluster: Any = None,
) -> Tuning:
    """Search for each model's best options. One that fails is listed in `failures`. Needs the `studies` extra.

    Args:
        data: The whole of it, as `evaluate` gets it. The test items of `seed` are set aside here.
        models: Names, perhaps with options (`"sgp:distill=literal"`), or your own classes.
        protocol: As in `evaluate`. A search that is resumed keeps its own by default.
        metric: What to maximise, over the queries of all the protocol's scenarios. By default, NDCG at its cut-off.
        trials: The most trials of each model, earlier ones included; 20 unless `seconds` or `grid` is given.
        seconds: Start no trial of a model once its trials have taken this long.
        grid: Search the SGP paper's grid, to its end unless `trials` or `seconds` stops it.
        seed: Draws the split, and seeds the fits and the search.
        options: Model options, each for the models that have it. They and the inline ones are not searched.
        config: The file to write after every trial, and to resume from if it exists.
        privacy_limits: As in `evaluate`. A search that was begun without the limits resumes without them.
        device: Where torch trains, such as `"cuda"`.
        progress: Report on standard error; by default, when that is a terminal.
        threads: For each trial. By default all the cores that this process may use, or on a cluster, one.
        cluster: `"local"`, or a Dask scheduler's address or client. Four trials of each model then run at once.
    """
    budget = trials, seconds, grid
    request = TuningRequest(models, protocol, metric, *budget, seed, options, config, privacy_limits, device)
    with workers_at(cluster, threads) as workers:
        tuning = request.run(data, ExperimentRunner(workers, progress))
    for label, reason in request.failures(tuning).items():
        warn(f"{label} failed, and has no tuned options: {reason}")
    return tuning


class TuningRequest:
    """It checks the arguments of `tune`, which needs no data, and then runs them."""

    def __init__(
        self,
        models: Models,
        protocol: str | None,
        metric: str | None,
        trials: int | None,
        seconds: float | None,
        grid: bool,
        seed: int,
        options: Mapping[str, Any] | None,
        config: str | os.PathLike[str] | None,
        privacy_limits: bool,
        device: str,
    ) -> None:
        require_extra("studies", "tuning", "optuna")
        specs, rules = (
            parse_models(models, options or {}),
            find_protocol(default_protocol(None) if protocol is None else protocol),
        )
        if not rules.about_users:
            raise WarmstartError(
                f"protocol {protocol} ranks no items for users, so options tuned on it would not suit a fit. "
                "Use --protocol extrinsic or cold-items."
            )
        if metric is None:
            metric = f"ndcg@{rules.cutoffs[0]}"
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
        self.tuner = Tuner(specs, metric, checked_seed(seed), path, most, grid, seconds or math.inf)
        self.protocol, self.privacy_limits, self.device = protocol, rules.applies_limits(privacy_limits), device

    def run(self, data: Dataset, runner: ExperimentRunner) -> Tuning:
        check_dataset(data, "tune")
        file = self.tuner.resume(data, self.protocol, self.privacy_limits)
        task = RankingTask(
            data=data,
            protocol=file.protocol,
            split_seed=file.seed,
            device=self.device,
            quiet=runner.quiet,
            cutoffs=(int(file.metric.partition("@")[2]),),
            privacy_limits=file.privacy_limits,
        )
        # Data that cannot be split is refused here, so that it is not taken for a failure of every trial.
        task.split(file.seed, validation=True)
        return Tuning(self.tuner.search(file, task, runner))

    def failures(self, tuning: Tuning) -> dict[str, str]:
        """Return the failures of this request's models, since the file may hold others."""
        labels = {model.label for model in self.tuner.models}
        return {label: reason for label, reason in tuning.failures.items() if label in labels}
