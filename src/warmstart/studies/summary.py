"""A study's findings as plain values: its JSON, from which the other formats are made."""

from collections.abc import Iterator
from statistics import fmean, stdev
from typing import Any, TypeAlias

import numpy as np

from warmstart.evaluation.runner import versions
from warmstart.evaluation.runs import RunResult
from warmstart.evaluation.significance import Estimate, holm
from warmstart.studies.context import MeasuredModel, StudyContext
from warmstart.studies.findings import FEWEST_USERS, Findings, StudyTable
from warmstart.studies.folder import FORMAT_VERSION
from warmstart.studies.registry import STUDIES
from warmstart.studies.tasks import SPLIT_SEED

Json: TypeAlias = dict[str, Any]
DIGITS = 6
# This is the SGP paper's level of significance.
ALPHA = 0.01


def summarise(name: str, study: StudyContext, findings: Findings, synthetic: bool) -> Json:
    return {
        "warmstart_study": FORMAT_VERSION,
        "study": name,
        "title": STUDIES[name].title,
        "data": f"{'A synthetic community of ' * synthetic}{study.data}",
        "budget": study.budget.name,
        "split_seed": SPLIT_SEED,
        "options": dict(study.budget.options),
        "alpha": ALPHA,
        "versions": versions(),
        "notes": study.notes,
        "failures": study.failures,
        "claims": [
            {"claim": claim.text, "paper": claim.paper, "users": claim.gain.users}
            | _figures("gain", claim.gain)
            | {"verdict": claim.verdict, "marks": sorted(claim.flags)}
            for claim in findings.claims
        ],
        "tables": [
            {"title": table.title, "against": table.against, "note": table.note, "cells": list(cells(table))}
            for table in findings.tables
        ],
        "models": list({repr(model): model for model in map(_model, study.measured)}.values()),
    }


def cells(table: StudyTable) -> Iterator[Json]:
    """Each row is tested against the table's `against` row. The tests of one column are one family."""
    for column in dict.fromkeys(column for samples in table.rows.values() for column in samples):
        samples = {row: each[column] for row, each in table.rows.items() if column in each}
        gains, p_values = {}, {}
        if (base := samples.get(table.against or "")) is not None:
            gains = {row: sample.gain_over(base).estimate() for row, sample in samples.items() if row != table.against}
            p_values = dict(zip(gains, holm([(samples[row] - base).p_value() for row in gains]), strict=True))
        for row, sample in samples.items():
            gain, means = gains.get(row, Estimate(0)), sample.seed_means
            significant = gain.users >= FEWEST_USERS and p_values[row] < ALPHA
            yield (
                {"row": row, "column": column, "metric": sample.metric, "users": len(sample.users)}
                | _figures("mean", sample.estimate())
                | {"seed_sd": _rounded(stdev(means)) if len(means) > 1 else None}
                | _figures("gain", gain)
                | {"p_holm": p_values.get(row), "sign": int(np.sign(gain.mean or 0)) * significant}
                | {"marks": sorted(sample.flags), "by_seed": [*map(_rounded, means)]}
            )


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, DIGITS)


def _figures(name: str, estimate: Estimate) -> Json:
    mean, (low, high) = estimate.mean, estimate.interval or (None, None)
    return {name: _rounded(mean), f"{name}_low": _rounded(low), f"{name}_high": _rounded(high)}


def _model(measured: MeasuredModel) -> Json:
    model, results = measured.runs.model, measured.runs.results
    scores = [result.validation for result in results.values() if result.validation is not None]
    return {
        "model": str(model),
        **{name: value for name, value in measured.task_key.items() if name in ("protocol", "dropped")},
        "options": model.all_options,
        "trials": measured.trials,
        "seeds": list(results),
        "seeds_at_epoch_cap": [seed for seed, result in results.items() if result.hit_cap],
        "validation": _rounded(fmean(scores)) if scores else None,
        "seconds": round(sum(result.seconds for result in results.values()), 1),
        "run_with": sorted(set(map(_environment, results.values()))),
    }


def _environment(result: RunResult) -> str:
    libraries = ", ".join(f"{name} {version}" for name, version in result.environment["versions"].items())
    return f"{libraries}; device {result.environment['device']}, threads {result.environment['threads']}"
