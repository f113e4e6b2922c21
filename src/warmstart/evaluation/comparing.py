"""`evaluate`: every model is fitted and measured on the same splits."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from warmstart.compute.cluster import workers_at
from warmstart.data.dataset import Dataset
from warmstart.errors import WarmstartError, unknown_name, warn, whole_number
from warmstart.evaluation.checks import check_device, distinct
from warmstart.evaluation.configfile import ConfigFile, fingerprint
from warmstart.evaluation.intrinsic import options as intrinsic
from warmstart.evaluation.protocols import default_protocol, find_protocol
from warmstart.evaluation.ranking import RankingTask
from warmstart.evaluation.results import Evaluation
from warmstart.evaluation.runner import ExperimentRunner
from warmstart.evaluation.runs import ModelRuns, RunSpec
from warmstart.evaluation.specs import Models, ModelSpec, parse_models, tuned_for
from warmstart.evaluation.summary import EvaluationSummary, summarise
from warmstart.evaluation.tuned import Tuning
from warmstart.models.fitting import check_dataset, checked_seed
from warmstart.models.registry import DEFAULT_MODEL
from warmstart.version import __version__

REPLAY_BASELINES = "trending", "markov", "recentknn"
_Outcome = tuple[dict[str, ModelRuns], dict[str, str], list[str]]
"""It holds the results and the failures, by label, and the notes."""


def evaluate(
    data: Dataset,
    models: Models | None = None,
    *,
    protocol: str | None = None,
    seeds: Iterable[int] = (0,),
    split_seed: int | None = None,
    cutoffs: Iterable[int] | None = None,
    groups: Iterable[int] | None = None,
    shuffle_control: bool = False,
    against: str | None = None,
    alpha: float = 0.05,
    options: Mapping[str, Any] | None = None,
    config: Tuning | str | os.PathLike[str] | None = None,
    privacy_limits: bool = True,
    device: str = "cpu",
    progress: bool | None = None,
    threads: int | None = None,
    cluster: Any = None,
) -> Evaluation:
    """Fit each model on part of the data, and measure it on the rest. One that fails is listed in `failures`.

    Args:
        data: From `Dataset.load` or `Dataset.synthetic`.
        models: Names, perhaps with options (`"sgp:distill=literal"`), or your own classes. By default, those of
            `config`, or else the default model and popularity, with the time-aware baselines in a replay.
        protocol: `replay`, `newcomers`, `holdout`, `time`, `paper`, `activity`, `extreme`, `cold-items`, `extrinsic`,
            `extrinsic-items` or `intrinsic`. By default, that of `config`, or else `replay` where the data has times,
            and `newcomers` where it has none.
        seeds: Each draws a split and seeds a fit of every model.
        split_seed: Keep to this seed's split, so that `seeds` vary only the training. By default, the seed of a
            `config` that was tuned on this data and protocol.
        cutoffs: The lengths of list to measure. By default 10, or 20 under the extrinsic protocols.
        groups: Also report the users with under so many items, for each of these numbers.
        shuffle_control: Also run each model that can use friends on a degree-preserving shuffle of the graph.
        against: Test every model against this one of `models`, and not every pair.
        alpha: The level of the tests, after the Holm-Bonferroni correction.
        options: Model options, each for the models that have it.
        config: Tuned options: what `tune` returned, or the file that it wrote.
        privacy_limits: Measure the lists as they are served, with the privacy limits, under the protocols that rank
            the whole catalogue for users. The other protocols never apply them.
        device: Where torch trains, such as `"cuda"`.
        progress: Report on standard error; by default, when that is a terminal.
        threads: For each fit. By default all the cores that this process may use, or on a cluster, one.
        cluster: `"local"`, or a Dask scheduler's address or client. Each model and seed is then a task.
    """
    measures = cutoffs, groups, shuffle_control, against, alpha
    request = EvaluationRequest(models, protocol, seeds, split_seed, *measures, options, config, privacy_limits, device)
    with workers_at(cluster, threads) as workers:
        evaluation = request.run(data, ExperimentRunner(workers, progress))
    for label, reason in evaluation.failures.items():
        warn(f"{label} failed, and has no results: {reason}")
    return evaluation


class EvaluationRequest:
    """It checks the arguments of `evaluate`, which needs no data, and then runs them."""

    def __init__(
        self,
        models: Models | None,
        protocol: str | None,
        seeds: Iterable[int],
        split_seed: int | None,
        cutoffs: Iterable[int] | None,
        groups: Iterable[int] | None,
        shuffle_control: bool,
        against: str | None,
        alpha: float,
        options: Mapping[str, Any] | None,
        config: Tuning | str | os.PathLike[str] | None,
        privacy_limits: bool,
        device: str,
    ) -> None:
        file = config.file if isinstance(config, Tuning) else None if config is None else ConfigFile.read(Path(config))
        if protocol is None and file is not None:
            protocol = file.protocol
        rules = find_protocol(default_protocol(None) if protocol is None else protocol)
        self._adds_baselines = models is None and file is None
        if models is None and rules.splitter is None:
            models = intrinsic.DEFAULT_MODELS
        elif models is None:
            models = (DEFAULT_MODEL, "popularity") if file is None else file.default_models()
        self.models = parse_models(models, options or {}, None if file is None else file.tuned())
        labels = [model.label for model in self.models]
        if rules.splitter is None:
            labels += intrinsic.baseline_labels(intrinsic.teacher_config(self.models))
        for flag, given, applies in (
            ("--cutoff", cutoffs is not None, rules.cutoffs),
            ("--group", groups is not None, rules.about_users),
            ("--shuffle-control", shuffle_control, rules.about_users),
        ):
            if given and not applies:
                raise WarmstartError(f"{flag} means nothing under protocol {protocol}. Leave it out.")
        self.cutoffs = rules.cutoffs if cutoffs is None else _ascending(cutoffs, "cutoffs", "a cut-off")
        self.groups = rules.groups if groups is None else _ascending(groups, "groups", "a group's bound")
        if not (self._adds_baselines and against in REPLAY_BASELINES):
            _check_against(against, labels)
        if not isinstance(alpha, float) or not 0 < alpha < 1:
            raise WarmstartError(f"alpha must be between 0 and 1, such as 0.05, not {alpha!r}.")
        check_device(device)
        self.seeds = distinct(seeds, "seeds", checked_seed)
        self.split_seed = None if split_seed is None else checked_seed(split_seed)
        self.protocol, self.config, self.device = protocol or "", file, device
        self.shuffle_control, self.against, self.alpha = shuffle_control, against, alpha
        self.privacy_limits = rules.applies_limits(privacy_limits)

    def run(self, data: Dataset, runner: ExperimentRunner) -> Evaluation:
        check_dataset(data, "evaluate")
        self.protocol = self.protocol or default_protocol(data)
        if self._adds_baselines and self.protocol == "replay":
            self.models += parse_models(REPLAY_BASELINES, {})
        if self._adds_baselines and self.against in REPLAY_BASELINES:
            _check_against(self.against, [model.label for model in self.models])
        if self.shuffle_control and not data.friends.nnz:
            raise WarmstartError("there are no friendships to shuffle. Give --friends, or leave the control out.")
        protocol, (split_seed, tuning_notes) = find_protocol(self.protocol), self._relation_to_tuning(data)
        common = {"data": data, "protocol": self.protocol, "split_seed": split_seed, "device": self.device}
        run = self._reconstruct if protocol.splitter is None else self._rank
        finished, failures, notes = run(common | {"quiet": runner.quiet}, runner)
        against = None if self.against in failures else self.against
        results, comparisons, empty_scenarios = summarise(finished, against, self.alpha)
        summary = EvaluationSummary(
            written_by=__version__,
            protocol=self.protocol,
            description=protocol.summary,
            data=str(data),
            seeds=list(self.seeds),
            split_seed=split_seed,
            cutoffs=list(self.cutoffs),
            against=against,
            alpha=self.alpha,
            privacy_limits=self.privacy_limits,
            notes=notes + tuning_notes + empty_scenarios,
            failures=failures,
            results=results,
            comparisons=comparisons,
        )
        return Evaluation(summary)

    def _rank(self, common: dict[str, Any], runner: ExperimentRunner) -> _Outcome:
        task = RankingTask(**common, cutoffs=self.cutoffs, groups=self.groups, privacy_limits=self.privacy_limits)
        split, specs = task.split(self.seeds[0]), []
        for model in self.models:
            specs.append(RunSpec(model))
            if self.shuffle_control and (model.model_type.social or "friends" in model.model_type.uses):
                specs.append(RunSpec(model, shuffled=True))
        return *runner.run_seeds(task, specs, self.seeds), [*split.notes, *split.caveats()]

    def _reconstruct(self, common: dict[str, Any], runner: ExperimentRunner) -> _Outcome:
        # This task alone needs torch.
        from warmstart.evaluation.intrinsic.task import ReconstructionTask

        task, baselines = ReconstructionTask(**common, teacher=intrinsic.teacher_config(self.models)), {}
        for seed in self.seeds:
            runner.announce(f"Fitting the ground truth, seed {seed}...")
            baselines[seed] = task.baselines(seed)
        finished, failures = runner.run_seeds(task, [*map(RunSpec, self.models)], self.seeds)
        for label in baselines[self.seeds[0]]:
            # A baseline is reported as a model without options or flags, which popularity is.
            finished[label] = ModelRuns(ModelSpec("popularity"), {seed: baselines[seed][label] for seed in self.seeds})
        return finished, failures, task.notes()

    def _relation_to_tuning(self, data: Dataset) -> tuple[int | None, list[str]]:
        """Return the split to keep to, and what a reader must know about the tuned options."""
        config, split_seed = self.config, self.split_seed
        if config is None:
            return split_seed, []
        splitter = find_protocol(self.protocol).splitter
        if config.data != fingerprint(data):
            notes = ["The options were tuned on other data. If it overlaps this, the figures may be slightly high."]
        elif find_protocol(config.protocol).splitter is splitter and split_seed in (None, config.seed):
            split_seed, notes = config.seed, ["The options were tuned on this split's validation data."]
        else:
            notes = [
                f"The options were tuned under protocol {config.protocol} with seed {config.seed}, on interactions "
                "that include some of these answers, so the figures may be slightly high."
            ]
            warn(notes[0])
        tunable = [model.label for model in self.models if model.choice.config.search_space]
        untuned = [label for label in tunable if tuned_for(label, config.tuned()) is None]
        return split_seed, notes + [f"Not tuned: {', '.join(untuned)}."] * bool(untuned)


def _check_against(against: str | None, labels: list[str]) -> None:
    if against is not None and against not in labels:
        raise WarmstartError(
            f"--against takes one of the models compared: {unknown_name('model', str(against), labels)}"
        )


def _ascending(values: Iterable[int], name: str, each: str) -> tuple[int, ...]:
    return tuple(sorted(distinct(values, name, lambda value: whole_number(value, each))))
