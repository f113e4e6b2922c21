"""An evaluation as one row for each model and scenario: the CSV and the frame."""

from typing import Any

from warmstart.evaluation.summary import EvaluationSummary, ScenarioResult, left_out_text

_FIELDS = ("fallback", "fit_seconds", "hit_cap", "reconstruction", "plus_friends", "shuffled")


def columns(summary: EvaluationSummary) -> list[str]:
    metrics = [metric for table in summary.tables.values() for metric in table]
    per_user = [metric for metric in metrics if not metric.startswith("coverage")]
    details = [f"{metric} {part}" for metric in per_user for part in ("low", "high", "against", "p_holm")]
    return ["model", "scenario", "users", *metrics, *_FIELDS, "left_out", "left_out_reasons", *details]


def rows(summary: EvaluationSummary) -> list[dict[str, Any]]:
    return [_row(summary, result) for result in summary.results]


def _row(summary: EvaluationSummary, result: ScenarioResult) -> dict[str, Any]:
    row: dict[str, Any] = {key: getattr(result, key) for key in ("model", "scenario", "users", *_FIELDS)}
    row |= {"left_out": sum(result.left_out.values()), "left_out_reasons": left_out_text(result.left_out)}
    for metric, (low, high) in result.intervals.items():
        row |= {f"{metric} low": low, f"{metric} high": high}
        if test := summary.comparison(result, metric):
            row |= {f"{metric} against": summary.reference(result, metric), f"{metric} p_holm": test.p_holm}
    return row | result.metrics
