"""From sittings to the cells of a table, and the tests between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from warmstart.arrays import Array
from warmstart.evaluation.entrants import Entrant
from warmstart.evaluation.significance import holm, margins, paired_p_values
from warmstart.evaluation.sitting import Marks, Sitting


@dataclass(frozen=True)
class Record:
    """One model's sittings, one for each seed, on the real graph or on the shuffled one."""

    entrant: Entrant
    shuffled: bool
    sittings: list[Sitting]


@dataclass(frozen=True)
class Cell:
    """One model in one scenario. `docs/evaluation.md` describes the fields, which are the keys of the JSON."""

    model: str
    scenario: str
    metrics: dict[str, float]
    intervals: dict[str, list[float]]
    by_seed: dict[str, list[float | None]]
    users: int
    unit: str
    left_out: dict[str, int]
    fallback: float
    fit_seconds: float
    hit_cap: bool
    reconstruction: bool
    plus_friends: bool
    shuffled: bool
    options: dict[str, Any]


@dataclass(frozen=True)
class Comparison:
    """`model` less `against`, which is the model itself where `shuffled` says that it ran on the shuffled graph."""

    scenario: str
    metric: str
    model: str
    against: str
    shuffled: bool
    difference: float
    interval: list[float]
    p: float
    p_holm: float
    significant: bool


def tabulate(
    records: Sequence[Record], scenario: str, against: str | None, alpha: float
) -> tuple[list[Cell], list[Comparison]]:
    """One scenario, which somebody must have sat."""
    marks = [[sitting.marks[scenario] for sitting in record.sittings] for record in records]
    values = [_per_user(each) for each in marks]
    cells = [_cell(scenario, *parts) for parts in zip(records, marks, values, strict=True)]
    if cells[0].users < 2:
        return cells, []

    real = {cell.model: index for index, cell in enumerate(cells) if not cell.shuffled}
    rivals = list(combinations(real.values(), 2))
    if against is not None and against in real:
        rivals = [(index, real[against]) for index in real.values() if index != real[against]]
    controls = [(real[cell.model], index) for index, cell in enumerate(cells) if cell.shuffled and cell.model in real]

    comparisons = []
    for family in filter(None, (rivals, controls)):
        tests = np.array([_test(values[first] - values[second]) for first, second in family])
        for (first, second), test, adjusted in zip(family, tests, holm(tests[:, 2]), strict=True):
            pair = cells[first].model, cells[second].model, cells[second].shuffled
            for metric, mean, margin, p, p_holm in zip(
                marks[0][0].values, *test.tolist(), adjusted.tolist(), strict=True
            ):
                interval = [mean - margin, mean + margin]
                comparisons.append(Comparison(scenario, metric, *pair, mean, interval, p, p_holm, p_holm < alpha))
    return cells, comparisons


def count_left_out(marks: Sequence[Marks]) -> dict[str, int]:
    """Those whom no seed tested, each under one reason."""
    counted, counts = np.concatenate([each.people for each in marks]), {}
    for reason in marks[0].left_out:
        users = np.setdiff1d(np.concatenate([each.left_out[reason] for each in marks]), counted)
        counted = np.union1d(counted, users)
        if len(users):
            counts[reason] = len(users)
    return counts


def _test(differences: Array) -> tuple[Array, Array, Array]:
    return differences.mean(axis=0), margins(differences), paired_p_values(differences)


def _per_user(marks: Sequence[Marks]) -> Array:
    """Users by metrics. Someone whom several seeds test is still one user, or more seeds would feign certainty."""
    _, user, counts = np.unique(
        np.concatenate([each.people for each in marks]), return_inverse=True, return_counts=True
    )
    sums = [np.bincount(user, np.concatenate([each.values[metric] for each in marks])) for metric in marks[0].values]
    means: Array = np.transpose(sums) / counts[:, None]
    return means


def _cell(scenario: str, record: Record, marks: Sequence[Marks], values: Array) -> Cell:
    model_type = record.entrant.choice.model_type
    means = dict(zip(marks[0].values, values.mean(axis=0).tolist(), strict=True))
    intervals = {}
    if len(values) > 1:
        for (metric, mean), margin in zip(means.items(), margins(values).tolist(), strict=True):
            intervals[metric] = [mean - margin, mean + margin]
    by_seed = {
        metric: [float(each.values[metric].mean()) if len(each.people) else None for each in marks] for metric in means
    }
    for metric in marks[0].coverage:
        by_seed[metric] = [each.coverage[metric] if len(each.people) else None for each in marks]
        means[metric] = float(np.mean([each.coverage[metric] for each in marks if len(each.people)]))
    borrows_friends = not model_type.social and "friends" in model_type.uses
    return Cell(
        record.entrant.label,
        scenario,
        means,
        intervals,
        by_seed,
        users=len(values),
        unit=marks[0].unit,
        left_out=count_left_out(marks),
        fallback=float(np.concatenate([each.fell_back for each in marks]).mean()),
        fit_seconds=float(np.mean([sitting.fit_seconds for sitting in record.sittings])),
        hit_cap=any(sitting.hit_cap for sitting in record.sittings),
        reconstruction=model_type.reconstruction,
        plus_friends=borrows_friends and any(each.named_friends for each in marks),
        shuffled=record.shuffled,
        options=record.entrant.choice.config.model_dump(mode="json"),
    )
