"""An evaluation as a report. Every format is built here, so that no mark or caveat is in one and not in another."""

from collections.abc import Iterator, Sequence
from statistics import stdev
from typing import Literal

from warmstart.evaluation.report.document import (
    ARROWS,
    Chart,
    ChartSeries,
    Report,
    ReportSection,
    flagged,
    options_text,
)
from warmstart.evaluation.significance import CONFIDENCE
from warmstart.evaluation.summary import EvaluationSummary, ScenarioResult, left_out_text

HEADLINE_CUTOFF = 10


def build_report(summary: EvaluationSummary, form: Literal["text", "latex", "html"]) -> Report:
    """The HTML has room for charts, for every metric's interval, and for the models' options."""
    seeds = f"seed{'s' * (len(summary.seeds) > 1)} {', '.join(map(str, summary.seeds))}"
    split = "" if summary.split_seed is None else f", on the split of seed {summary.split_seed}"
    lead = [f"{summary.data}.", f"Protocol {summary.protocol}, {seeds}{split}. {summary.description}"]
    sections, notes = [], list(_notes(summary))
    if summary.results:
        sections = [_table(summary, title, every_interval=form == "html") for title in summary.tables]
        models = next(iter(summary.scenarios.values()))
        rows = [(_name(each), f"{each.fit_seconds:.1f} s", options_text(each.options)) for each in models]
        if form == "html":
            sections = [*_charts(summary), *sections, ReportSection(("model", "fit time", "options"), rows, "Models")]
        elif form == "text":
            sections.append(ReportSection(("model", "fit time"), [row[:2] for row in rows]))
        else:
            notes.insert(0, f"Fit time: {'; '.join(f'{name} {seconds}' for name, seconds, _ in rows)}.")
    flags = {flag for result in summary.results for flag in _flags(result)}
    return Report(f"evaluation: {summary.protocol}", lead, sections, notes, flags, summary.failures)


def _table(summary: EvaluationSummary, title: str, every_interval: bool) -> ReportSection:
    metrics, has_seeds, rows = summary.tables[title], len(summary.seeds) > 1, []
    for results in summary.scenarios.values():
        rows.append([_heading(results[0])])
        for result in results:
            figures = [_figure(summary, result, key, every_interval or key == metrics[0]) for key in metrics]
            means = [mean for mean in result.by_seed[metrics[0]] if mean is not None]
            figures += [f"{stdev(means):.4f}" if len(means) > 1 else "-"] * has_seeds
            figures += [_share(result.fallback)] * bool(summary.cutoffs)
            rows.append([_name(result, " +friends" * result.plus_friends), *figures])
    header = ["model", *metrics, *["seed sd"] * has_seeds, *["fallback"] * bool(summary.cutoffs)]
    return ReportSection(header, rows, title)


def _figure(summary: EvaluationSummary, result: ScenarioResult, metric: str, with_interval: bool) -> str:
    is_novelty = metric.startswith("novelty")
    digits = 2 if is_novelty else 4
    text = f"{result.metrics[metric]:.{digits}f}"
    if with_interval and metric in result.intervals:
        text += f" ±{_margin(result, metric):.{digits}f}"
    # The most novel list is a random one, so novelty has no best to fall short of.
    return text + ("" if is_novelty else ARROWS[summary.sign(result, metric)])


def _charts(summary: EvaluationSummary) -> Iterator[ReportSection]:
    # A model and its shuffled control share a colour.
    models = list(dict.fromkeys(result.model for result in summary.results))

    def series(result: ScenarioResult, metrics: Sequence[str]) -> ChartSeries:
        means, margins = [result.metrics[key] for key in metrics], [_margin(result, key) for key in metrics]
        note = "+friends" * result.plus_friends
        return ChartSeries(_name(result), means, margins, models.index(result.model), result.shuffled, note)

    def section(title: str, kind: Literal["bars", "lines"], *metrics: str) -> ReportSection:
        panels = {_heading(each[0]): [series(one, metrics) for one in each] for each in summary.scenarios.values()}
        return ReportSection(title=title, chart=Chart(kind, panels, [*map(str, summary.cutoffs)]))

    if not summary.cutoffs:
        yield section(f"Spearman's correlation, with its {CONFIDENCE:.0%} interval", "bars", "spearman")
        return
    cutoff = min(summary.cutoffs, key=lambda each: abs(each - HEADLINE_CUTOFF))
    yield section(f"NDCG@{cutoff}, with its {CONFIDENCE:.0%} interval", "bars", f"ndcg@{cutoff}")
    yield section(f"Share of the catalogue in the lists of {cutoff}", "bars", f"coverage@{cutoff}")
    if len(summary.cutoffs) > 1:
        yield section("Recall by length of list", "lines", *(f"recall@{each}" for each in summary.cutoffs))


def _notes(summary: EvaluationSummary) -> Iterator[str]:
    results, has_seeds = summary.results, len(summary.seeds) > 1
    if results:
        units = " or ".join(dict.fromkeys(f"{result.unit}s" for result in results)) + ", and over seeds" * has_seeds
        fallback = " Fallback: the share of answers that were the popular list." * bool(summary.cutoffs)
        yield f"±: {CONFIDENCE:.0%} interval over {units}.{fallback}"
    if summary.comparisons:
        sign = f"▲ ▼: above or below {summary.against}" if summary.against else "▼: below the best model"
        yield f"{sign} (paired t-test, Holm-Bonferroni, p < {summary.alpha:g})."
    if results and has_seeds:
        headline = "NDCG" if summary.cutoffs else "Spearman's correlation"
        yield f"Seed sd: the standard deviation of {headline} between seeds."
    if any(result.plus_friends for result in results):
        yield "+friends: the method is not social, and meets friends only in the query."
    if summary.privacy_limits:
        yield "Lists keep to the privacy limits, as they do when they are served."
    yield from summary.notes
    by_reasons: dict[str, list[str]] = {}
    for scenario, (first, *_) in summary.scenarios.items():
        if first.left_out:
            by_reasons.setdefault(left_out_text(first.left_out), []).append(f'"{scenario}"')
    yield from (f"Left out of {', '.join(scenarios)}: {reasons}." for reasons, scenarios in by_reasons.items())


def _flags(result: ScenarioResult) -> list[str]:
    flags = {"reconstruction": result.reconstruction, "shuffled graph": result.shuffled, "epoch cap": result.hit_cap}
    return [flag for flag, applies in flags.items() if applies]


def _name(result: ScenarioResult, suffix: str = "") -> str:
    return flagged(result.model + suffix, _flags(result))


def _heading(result: ScenarioResult) -> str:
    return f"{result.scenario}: {result.users:,} {result.unit}{'s' * (result.users != 1)}"


def _margin(result: ScenarioResult, metric: str) -> float:
    low, high = result.intervals.get(metric, (0, 0))
    return (high - low) / 2


def _share(share: float) -> str:
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"
