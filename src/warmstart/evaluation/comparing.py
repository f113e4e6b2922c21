"""`evaluate`: every model sits the same exams."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, Self

import numpy as np

from warmstart.compute.workers import Workers, workers_at
from warmstart.data.dataset import Dataset
from warmstart.errors import WarmstartError, unknown_name, warn, whole_number
from warmstart.evaluation.cells import Cell, Comparison, Record, count_left_out, tabulate
from warmstart.evaluation.checks import announce, check_device, distinct
from warmstart.evaluation.configfile import ConfigFile, fingerprint
from warmstart.evaluation.entrants import Entrant, Models, enter, tuned_for
from warmstart.evaluation.exam import Exam
from warmstart.evaluation.formats.wording import left_out
from warmstart.evaluation.hall import Hall, Paper
from warmstart.evaluation.intrinsic import rules as intrinsic
from warmstart.evaluation.negatives import NEGATIVES
from warmstart.evaluation.protocols import DEFAULT_PROTOCOL, find_protocol
from warmstart.evaluation.results import Evaluation
from warmstart.evaluation.summary import Summary
from warmstart.evaluation.tuned import Tuning
from warmstart.models.fitting import check_dataset, checked_seed
from warmstart.models.registry import DEFAULT_MODEL
from warmstart.version import __version__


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
    device: str = "cpu",
    progress: bool | None = None,
    threads: int | None = None,
    cluster: Any = None,
) -> Evaluation:
    """Fit each model on part of the data, and measure it on the rest. One that fails is listed in `failures`.

    Args:
        data: From `Dataset.load` or `Dataset.synthetic`.
        models: Names, perhaps with options (`"sgp:distill=literal"`), or your own classes. By default, those of
            `config`, or else the default model and popularity.
        protocol: `newcomers`, `holdout`, `time`, `paper`, `activity`, `extreme`, `cold-items`, `extrinsic`,
            `extrinsic-items` or `intrinsic`. By default, that of `config`, or else `newcomers`.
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
        device: Where torch trains, such as `"cuda"`.
        progress: Report on standard error; by default, when that is a terminal.
        threads: For each fit. By default all the cores that this process may use, or on a cluster, one.
        cluster: `"local"`, or a Dask scheduler's address or client. Each model and seed is then a task.
    """
    plan = Plan.check(
        models, protocol, seeds, split_seed, cutoffs, groups, shuffle_control, against, alpha, options, config, device
    )
    with workers_at(cluster, threads) as workers:
        evaluation = plan.run(data, progress, workers)
    for label, reason in evaluation.failures.items():
        warn(f"{label} failed, and has no results: {reason}")
    return evaluation


@dataclass(frozen=True)
class Plan:
    """What `evaluate` was asked for. It can be checked before any data is read."""

    entrants: list[Entrant]
    protocol: str
    seeds: tuple[int, ...]
    split_seed: int | None
    cutoffs: tuple[int, ...]
    groups: tuple[int, ...]
    shuffle_control: bool
    against: str | None
    alpha: float
    config: ConfigFile | None
    device: str

    @classmethod
    def check(
        cls,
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
        device: str,
    ) -> Self:
        file = (
            config._config if isinstance(config, Tuning) else None if config is None else ConfigFile.read(Path(config))
        )
        if protocol is None:
            protocol = DEFAULT_PROTOCOL if file is None else file.protocol
        rules = find_protocol(protocol)
        if models is None and rules.split is None:
            models = intrinsic.DEFAULT_MODELS
        elif models is None:
            models = (DEFAULT_MODEL, "popularity") if file is None else file.default_models()
        entrants = enter(models, options or {}, None if file is None else file.tuned())
        if rules.split is None:
            intrinsic.check_entrants(entrants)
        for flag, given, applies in (
            ("--cutoff", cutoffs is not None, rules.cutoffs),
            ("--group", groups is not None, rules.about_users),
            ("--shuffle-control", shuffle_control, rules.about_users),
        ):
            if given and not applies:
                raise WarmstartError(f"{flag} means nothing under protocol {protocol}. Leave it out.")
        lengths, bounds = rules.cutoffs, rules.groups
        if cutoffs is not None:
            lengths = distinct(cutoffs, "cutoffs", lambda cutoff: whole_number(cutoff, "a cut-off"))
        if groups is not None:
            bounds = distinct(groups, "groups", lambda bound: whole_number(bound, "a group's bound"))
        labels = [entrant.label for entrant in entrants]
        if rules.split is None:
            labels += intrinsic.reference_labels(entrants)
        if against is not None and against not in labels:
            raise WarmstartError(
                f"--against takes one of the models compared: {unknown_name('model', str(against), labels)}"
            )
        if not isinstance(alpha, float) or not 0 < alpha < 1:
            raise WarmstartError(f"alpha must be between 0 and 1, such as 0.05, not {alpha!r}.")
        check_device(device)
        return cls(
            entrants,
            protocol,
            distinct(seeds, "seeds", checked_seed),
            None if split_seed is None else checked_seed(split_seed),
            tuple(sorted(lengths)),
            tuple(sorted(bounds)),
            shuffle_control,
            against,
            alpha,
            file,
            device,
        )

    def run(self, data: Dataset, progress: bool | None, workers: Workers) -> Evaluation:
        check_dataset(data, "evaluate")
        if self.shuffle_control and not data.friends.nnz:
            raise WarmstartError("there are no friendships to shuffle. Give --friends, or leave the control out.")
        protocol = find_protocol(self.protocol)
        split_seed, notes = self._relation_to_tuning(data)
        if protocol.split is None:
            from warmstart.evaluation.intrinsic.sitting import sit_all

            records, failures, about = sit_all(
                data, self.entrants, self.seeds, split_seed, self.device, progress, workers
            )
        else:
            records, failures, about = self._sit_all(data, split_seed, progress, workers)

        # A mean over fewer seeds would be of another test than the other models sat.
        complete = [record for record in records if len(record.sittings) == len(self.seeds)]
        against = None if self.against in failures else self.against
        cells, comparisons, gaps = _tabulate_all(complete, against, self.alpha)
        summary = Summary(
            written_by=__version__,
            protocol=self.protocol,
            description=protocol.summary,
            data=str(data),
            seeds=list(self.seeds),
            split_seed=split_seed,
            cutoffs=list(self.cutoffs),
            against=against,
            alpha=self.alpha,
            notes=about + notes + gaps,
            failures=failures,
            results=cells,
            comparisons=comparisons,
        )
        return Evaluation(summary)

    def _sit_all(
        self, data: Dataset, split_seed: int | None, progress: bool | None, workers: Workers
    ) -> tuple[list[Record], dict[str, str], list[str]]:
        """The records, the failures and the notes."""
        records = [
            Record(entrant, shuffled, [])
            for entrant, shuffled in product(self.entrants, (False, True))
            if not shuffled or (self.shuffle_control and _can_use_friends(entrant))
        ]
        bar = False if progress is False or workers.remote else None
        hall = Hall(data, self.protocol, self.groups, self.cutoffs, self.device, bar)
        exam = hall.exam(self.seeds[0] if split_seed is None else split_seed, shuffled=False)
        failures, called = dict[str, str](), deque[tuple[Record, str, int]]()

        def papers() -> Iterator[Paper]:
            for seed, record in product(self.seeds, records):
                label = record.entrant.label + " (shuffled graph)" * record.shuffled
                if label not in failures and record.entrant.label not in failures:
                    called.append((record, label, seed))
                    if not workers.remote:
                        announce(progress, f"Fitting {label}, seed {seed}...")
                    yield Paper(
                        record.entrant.choice, seed, seed if split_seed is None else split_seed, record.shuffled
                    )

        for outcome in workers.map(Hall.sit, hall, papers(), if_fatal=lambda _, reason: reason):
            record, label, seed = called.popleft()
            if label in failures or record.entrant.label in failures:
                continue
            if isinstance(outcome, str):
                failures[label] = outcome
                announce(progress, f"{label} failed; the others go on.")
            else:
                record.sittings.append(outcome)
                if workers.remote:
                    announce(progress, f"Fitted {label}, seed {seed}.")
        return records, failures, [*exam.notes, *_caveats(exam)]

    def _relation_to_tuning(self, data: Dataset) -> tuple[int | None, list[str]]:
        """The split to keep to, and what a reader must know about the tuned options."""
        config, split_seed = self.config, self.split_seed
        if config is None:
            return split_seed, []
        if config.data != fingerprint(data):
            notes = ["The options were tuned on other data. If it overlaps this, the figures may be slightly high."]
        elif find_protocol(config.protocol).split is find_protocol(self.protocol).split and split_seed in (
            None,
            config.seed,
        ):
            split_seed, notes = config.seed, ["The options were tuned on this split's validation data."]
        else:
            notes = [
                f"The options were tuned under protocol {config.protocol} with seed {config.seed}, on interactions "
                "that include some of these answers, so the figures may be slightly high."
            ]
            warn(notes[0])
        untuned = [
            entrant.label
            for entrant in self.entrants
            if tuned_for(entrant.label, config.tuned()) is None and entrant.choice.config.search_space
        ]
        return split_seed, notes + [f"Not tuned: {', '.join(untuned)}."] * bool(untuned)


def _can_use_friends(entrant: Entrant) -> bool:
    return entrant.choice.model_type.social or "friends" in entrant.choice.model_type.uses


def _caveats(exam: Exam) -> list[str]:
    notes = []
    if (share := exam.unlearnable_share()) >= 0.005:
        unseen = "items that nobody has" if exam.unit == "user" else "users who have nothing"
        notes.append(f"{share:.0%} of the right answers are {unseen} in training. They count.")
    if exam.negatives is not None:
        unmet = len(exam.negatives.pool) - np.diff(exam.negatives.met.indptr)
        people = np.unique(np.concatenate([scenario.people for scenario in exam.scenarios.values()]))
        if short := np.count_nonzero(unmet[people] < NEGATIVES):
            notes.append(f"Users with under {NEGATIVES} negatives, since they have met all other items: {short:,}.")
    return notes


def _tabulate_all(
    records: Sequence[Record], against: str | None, alpha: float
) -> tuple[list[Cell], list[Comparison], list[str]]:
    """The cells and tests of every scenario, and a note for each that nobody could sit."""
    cells, comparisons, gaps = [], [], []
    for scenario in records[0].sittings[0].marks if records else ():
        marks = [sitting.marks[scenario] for sitting in records[0].sittings]
        if any(len(each.people) for each in marks):
            more_cells, more_comparisons = tabulate(records, scenario, against, alpha)
            cells += more_cells
            comparisons += more_comparisons
        else:
            gaps.append(f'Nobody is in "{scenario}": {left_out(count_left_out(marks)) or "there is no such user"}.')
    return cells, comparisons, gaps
