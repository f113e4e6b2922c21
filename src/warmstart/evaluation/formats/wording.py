"""What the formats for people have in common, so that no mark or caveat is in one and not in another."""

from collections.abc import Mapping
from statistics import stdev

from warmstart.evaluation.cells import Cell
from warmstart.evaluation.significance import CONFIDENCE
from warmstart.evaluation.summary import Summary

ARROWS = {1: "▲", 0: "", -1: "▼"}


def title(summary: Summary) -> str:
    seeds = f"seed{'s' * (len(summary.seeds) > 1)} {', '.join(map(str, summary.seeds))}"
    split = "" if summary.split_seed is None else f", on the split of seed {summary.split_seed}"
    return f"Protocol {summary.protocol}, {seeds}{split}. {summary.description}"


def name(cell: Cell, *, in_scenario: bool = True) -> str:
    marks = {"reconstruction": cell.reconstruction, "shuffled graph": cell.shuffled, "epoch cap": cell.hit_cap}
    shown = ", ".join(mark for mark, applies in marks.items() if applies)
    return f"{cell.model}{' +friends' * (cell.plus_friends and in_scenario)}{f' ({shown})' if shown else ''}"


def heading(cell: Cell) -> str:
    return f"{cell.scenario}: {cell.users:,} {cell.unit}{'s' * (cell.users != 1)}"


def header(summary: Summary, metrics: list[str]) -> list[str]:
    return [*metrics, *["seed sd"] * (len(summary.seeds) > 1), *["fallback"] * bool(summary.cutoffs)]


def figures(summary: Summary, cell: Cell, metrics: list[str], *, every_interval: bool = False) -> list[str]:
    """One per column of the `header`."""
    texts = []
    for key in metrics:
        metric = key.partition("@")[0]
        digits = 2 if metric == "novelty" else 4
        text = f"{cell.metrics[key]:.{digits}f}"
        if key in cell.intervals and (every_interval or key == metrics[0]):
            text += f" ±{margin(cell, key):.{digits}f}"
        # The most novel list is a random one, so novelty has no best to fall short of.
        texts.append(text + ("" if metric == "novelty" else ARROWS[summary.verdict(cell, key)]))
    if len(summary.seeds) > 1:
        means = [mean for mean in cell.by_seed[metrics[0]] if mean is not None]
        texts.append(f"{stdev(means):.4f}" if len(means) > 1 else "-")
    return [*texts, *[_share(cell.fallback)] * bool(summary.cutoffs)]


def margin(cell: Cell, metric: str) -> float:
    low, high = cell.intervals.get(metric, (0, 0))
    return (high - low) / 2


def fit_times(summary: Summary) -> dict[str, str]:
    return {name(cell, in_scenario=False): f"{cell.fit_seconds:.1f} s" for cell in summary.results}


def left_out(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} with {reason}" for reason, count in counts.items())


def footnotes(summary: Summary) -> list[str]:
    cells = summary.results
    sign = f"▲ ▼: above or below {summary.against}" if summary.against else "▼: below the best model"
    units = " or ".join(dict.fromkeys(f"{cell.unit}s" for cell in cells))
    fallback = " Fallback: the share of answers that were the popular list." * bool(summary.cutoffs)
    lead = "NDCG" if summary.cutoffs else "Spearman's correlation"
    legend = {
        f"±: {CONFIDENCE:.0%} interval over {units}.{fallback}": cells,
        f"{sign} (paired t-test, Holm-Bonferroni, p < {summary.alpha:g}).": summary.comparisons,
        f"Seed sd: the standard deviation of {lead} between seeds.": cells and len(summary.seeds) > 1,
        "+friends: the method is not social, and meets friends only in the query.": any(c.plus_friends for c in cells),
        "Reconstruction: rebuilt from an outline, without its paper.": any(c.reconstruction for c in cells),
        "Epoch cap: training ended before early stopping did. Raise epochs.": any(c.hit_cap for c in cells),
        "Shuffled graph: everyone has as many friends, but others. It is marked against the same model on the real "
        "graph, so ▼ means that the graph helps.": any(c.shuffled for c in cells),
    }
    by_reasons: dict[str, list[str]] = {}
    for scenario, (first, *_) in summary.scenarios.items():
        if first.left_out:
            by_reasons.setdefault(left_out(first.left_out), []).append(f'"{scenario}"')
    return [
        *(line for line, applies in legend.items() if applies),
        *summary.notes,
        *(f"Left out of {', '.join(scenarios)}: {reasons}." for reasons, scenarios in by_reasons.items()),
        *(f"FAILED {model}: {reason}" for model, reason in summary.failures.items()),
    ]


def _share(share: float) -> str:
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"
