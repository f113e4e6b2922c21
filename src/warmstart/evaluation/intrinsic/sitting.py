"""Every model and every reference answers every question of every seed."""

import time
from collections.abc import Sequence

import numpy as np

from warmstart.arrays import Array
from warmstart.compute.workers import Workers
from warmstart.data.dataset import Dataset
from warmstart.errors import WarmstartError
from warmstart.evaluation.cells import Record
from warmstart.evaluation.checks import announce
from warmstart.evaluation.entrants import Entrant
from warmstart.evaluation.intrinsic.exam import Question, questions
from warmstart.evaluation.intrinsic.rules import reference_labels
from warmstart.evaluation.intrinsic.solvers import REFERENCES, Solver
from warmstart.evaluation.sitting import Marks, Sitting, explain
from warmstart.metrics import cosines, spearman
from warmstart.models.base import Config
from warmstart.models.classic.popularity import Popularity
from warmstart.models.fitting import shows_progress
from warmstart.models.neural.ptgnn.config import PTGNNConfig
from warmstart.models.neural.ptgnn.thresholds import scarcity, well_observed
from warmstart.models.registry import ModelChoice
from warmstart.training.run import Run


def sit_all(
    data: Dataset,
    entrants: Sequence[Entrant],
    seeds: Sequence[int],
    split_seed: int | None,
    device: str,
    progress: bool | None,
    workers: Workers,
) -> tuple[list[Record], dict[str, str], list[str]]:
    """The records, the failures and the notes."""
    configs = {each.label: each.choice.config for each in entrants if isinstance(each.choice.config, PTGNNConfig)}
    shared = configs[entrants[0].label]
    complaints = scarcity(data, shared)
    if not len(well_observed(data, shared)):
        raise WarmstartError(" Also, ".join(complaints))
    untrained = dict(zip(reference_labels(entrants), REFERENCES, strict=True))
    everyone = [*entrants, *(Entrant(label, ModelChoice(label, Popularity, Config()), {}) for label in untrained)]
    records, failures = [Record(entrant, False, []) for entrant in everyone], dict[str, str]()

    def job(label: str, run: Run) -> tuple[PTGNNConfig, Run]:
        announce(progress, f"Fitting {label}, seed {run.seed}...")
        return configs[label], run

    for seed in seeds:
        announce(progress, f"Fitting the ground truth, seed {seed}...")
        bar = progress is not False and shows_progress(None)
        asked = list(questions(data, shared, seed if split_seed is None else split_seed, Run(seed, device, bar)))
        sitters = [record for record in records if record.entrant.label in configs.keys() - failures]
        jobs = (job(record.entrant.label, Run(seed, device, bar and not workers.remote)) for record in sitters)
        for record, outcome in zip(sitters, workers.map(_sit, asked, jobs, if_fatal=lambda _, why: why), strict=True):
            if isinstance(outcome, str):
                failures[record.entrant.label] = outcome
            else:
                record.sittings.append(outcome)
        for record in records[len(entrants) :]:
            marks = {each.name: _mark(each, untrained[record.entrant.label](each.puzzle)) for each in asked}
            record.sittings.append(Sitting(marks, 0.0, hit_cap=False))
    note = (
        f"Targets have at least {shared.user_threshold} items or {shared.item_threshold} users. The ground truth is "
        f"{shared.teacher.upper()}'s, from all the data. A fit time is for all scenarios, without the teacher."
    )
    return records, failures, [note, *(complaint[0].upper() + complaint[1:] for complaint in complaints)]


def _sit(asked: Sequence[Question], job: tuple[PTGNNConfig, Run]) -> Sitting | str:
    """The result, or why the model failed."""
    (config, run), marks, started = job, {}, time.perf_counter()
    try:
        for question in asked:
            solver = Solver(question.puzzle, config, run)
            solver.train()
            marks[question.name] = _mark(question, solver.predict(question.puzzle.test))
    except Exception as error:
        return explain(error)
    return Sitting(marks, time.perf_counter() - started, any(report.hit_cap for report in run.reports))


def _mark(question: Question, predicted: Array) -> Marks:
    values = {"spearman": spearman(predicted, question.answers), "cosine": cosines(predicted, question.answers)}
    fell_back = np.zeros(len(predicted), bool)
    return Marks(question.puzzle.test, values, {}, fell_back, {}, named_friends=False, unit=question.unit)
