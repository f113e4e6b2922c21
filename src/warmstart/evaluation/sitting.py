"""One model sits one exam with one seed. Nothing here depends on any other sitting."""

import time
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from warmstart import metrics
from warmstart.arrays import Array, row, row_sizes
from warmstart.data.batch import Request, batch_rows
from warmstart.errors import WarmstartError
from warmstart.evaluation.exam import Exam, Scenario, lacking, stream
from warmstart.evaluation.holdout import queries
from warmstart.events import INTERACTION, UNTIMED, Event
from warmstart.models.fitting import fit_model
from warmstart.models.registry import ModelChoice
from warmstart.pipeline.pipeline import Pipeline
from warmstart.pipeline.scoring import FALLBACK
from warmstart.query import Query
from warmstart.recommender import Recommender


@dataclass(frozen=True, eq=False)
class Marks:
    """How a model did in one scenario, or in one group of its people."""

    people: Array
    values: dict[str, Array]
    """By metric, one per person."""
    coverage: dict[str, float]
    fell_back: Array
    left_out: dict[str, Array]
    named_friends: bool
    unit: str = "user"


@dataclass(frozen=True, eq=False)
class Sitting:
    marks: dict[str, Marks]
    fit_seconds: float
    hit_cap: bool
    validation: float | None = None
    """The score at which the last stage of training stopped."""


def sit(
    exam: Exam,
    choice: ModelChoice,
    seed: int,
    cutoffs: tuple[int, ...],
    device: str,
    progress: bool | None,
    memory: dict[Any, Any] | None = None,
) -> Sitting:
    started = time.perf_counter()
    model = prepare(exam, choice, seed, device, progress, memory)
    seconds, stages = time.perf_counter() - started, model.fitted.run.reports
    marks: dict[str, Marks] = {}
    for name in exam.scenarios:
        marks |= _mark(model, exam, name, cutoffs)
    return Sitting(
        marks, seconds, any(stage.hit_cap for stage in stages), stages[-1].validation_ndcg if stages else None
    )


def prepare(
    exam: Exam, choice: ModelChoice, seed: int, device: str, progress: bool | None, memory: dict[Any, Any] | None
) -> Recommender:
    # A model that alters its data must not alter the next model's.
    return Recommender(
        fit_model(deepcopy(exam.train), choice, seed, device, progress, stopping=exam.stopping, memory=memory)
    )


def explain(error: Exception) -> str:
    """One line about a failed sitting, whose error may come from anybody's code."""
    # Compiled libraries wrap Ctrl-C in errors of their own, and it is no failure of the model.
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        cause = cause.__context__
    if isinstance(error, WarmstartError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of memory. Use less data, or a smaller dim or batch_size."
    return f"{type(error).__name__}: {error}. Fit that model alone to see where."


def _mark(model: Recommender, exam: Exam, name: str, cutoffs: tuple[int, ...]) -> dict[str, Marks]:
    scenario, train = exam.scenarios[name], exam.train
    ranked, places, fell_back = _ask(model, exam, scenario, min(max(cutoffs), len(train.items)))
    if places:
        hit_sets = [place[:, None] == np.arange(ranked.shape[1]) for place in np.transpose(places)]
    else:
        hit_sets = [metrics.find_hits(ranked, scenario.cases.relevant)]

    values = {}
    for cutoff in cutoffs:
        by_set = [metrics.accuracy(hits, row_sizes(scenario.cases.relevant), cutoff) for hits in hit_sets]
        for metric in metrics.ACCURACY:
            values[f"{metric}@{cutoff}"] = np.mean([each[metric] for each in by_set], axis=0)
        users = int(np.count_nonzero(train.activity))
        values[f"novelty@{cutoff}"] = metrics.novelty(ranked[:, :cutoff], train.popularity, users)

    def marks_of(group: Array) -> Marks:
        rows = group[scenario.people]
        return Marks(
            scenario.people[rows],
            {metric: each[rows] for metric, each in values.items()},
            {f"coverage@{cutoff}": metrics.coverage(ranked[rows, :cutoff], len(train.items)) for cutoff in cutoffs},
            fell_back[rows],
            {reason: users[group[users]] for reason, users in scenario.left_out.items()},
            named_friends=bool(row_sizes(scenario.cases.friends)[rows].any()),
            unit=exam.unit,
        )

    groups = {name: np.ones(len(train.users), bool)} | {f"{name}, {label}": mask for label, mask in exam.groups.items()}
    return {label: marks_of(group) for label, group in groups.items()}


def _ask(model: Recommender, exam: Exam, scenario: Scenario, length: int) -> tuple[Array, list[Array], Array]:
    """Score each case once: its list, its answer's place in each set of negatives, and whether it fell back."""
    cases, step = scenario.cases, batch_rows(exam.train)
    lots = stream(exam.seed, "ties").permutation(len(exam.train.items))
    ranked, places, fell_back = np.full((len(cases), length), -1, np.int32), [], np.zeros(len(cases), bool)
    pipeline, unranked = Pipeline(model.fitted, limits=False), np.empty(0, np.int64)
    pipeline.state.record(_arrivals(exam, scenario))
    view, asked = pipeline.view(), map(Query.parse, queries(cases, exam.train))
    if scenario.arrivals is not None:
        unranked = np.flatnonzero(lacking(scenario.arrivals))
    if scenario.unseen is not None:
        unranked = np.flatnonzero(~scenario.unseen)
    for start in range(0, len(cases), step):
        people = scenario.people[start : start + step].tolist()
        drawn = [exam.negatives.draw(user) if exam.negatives else None for user in people]
        requests = [_request(scenario, case, unranked, length, each) for case, each in enumerate(drawn, start)]
        resolved = [
            pipeline.resolve(next(asked).model_copy(update={"n": length}), view).with_eligible(
                each.eligible, each.required
            )
            for each in requests
        ]
        for case, (_, scores, basis, *_) in enumerate(pipeline.score(resolved, view), start):
            answers, request = row(cases.relevant, case), requests[case - start]
            best = rank_answers_last(scores, np.flatnonzero(~request.eligible), answers, lots, length)
            ranked[case, : len(best)] = best
            fell_back[case] = basis == [FALLBACK]
            if exam.negatives is not None:
                places.append((scores[drawn[case - start]] >= scores[answers[0]]).sum(axis=1))
    return ranked, places, fell_back


def _request(scenario: Scenario, case: int, unranked: Array, length: int, negatives: Array | None) -> Request:
    """Under sampled negatives, they and the answer are all supplied as candidates."""
    eligible = np.ones(scenario.barred.shape[1], bool)
    eligible[unranked] = eligible[row(scenario.barred, case)] = False
    if negatives is None:
        return Request(eligible, length)
    return Request(eligible, length, np.union1d(negatives, row(scenario.cases.relevant, case)))


def _arrivals(exam: Exam, scenario: Scenario) -> list[Event]:
    pairs = zip(*scenario.arrivals.nonzero(), strict=True) if scenario.arrivals is not None else ()
    return [Event(INTERACTION, exam.train.users[user], exam.train.items[item], UNTIMED, False) for item, user in pairs]


def rank_answers_last(scores: Array, barred: Array, answers: Array, lots: Array, length: int) -> Array:
    """The best items. Among equals the right answers come last, and the rest go by lot, since IDs can leak."""
    values = scores.astype(np.float64)
    values[barred] = -np.inf
    items = np.flatnonzero((values >= np.partition(values, -length)[-length]) & (values > -np.inf))
    is_answer = np.zeros(len(values), bool)
    is_answer[answers] = True
    best: Array = items[np.lexsort((lots[items], is_answer[items], -values[items]))[:length]]
    return best
