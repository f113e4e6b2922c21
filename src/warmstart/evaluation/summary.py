"""An evaluation's results and the tests between its models, as its JSON holds them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from warmstart.evaluation.runs import FELL_BACK, ModelRuns, PerUserMetrics
from warmstart.evaluation.significance import MetricSample, holm
from warmstart.metrics import ACCURACY

METRICS = (*ACCURACY, "coverage", "novelty")


@dataclass(frozen=True)
class ScenarioResult:
    """It describes one model in one scenario. `docs/reference/evaluation.md` explains the fields."""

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
    """The difference is `model` minus `against`, which is the same model on the shuffled graph if `shuffled`."""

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


@dataclass(frozen=True)
class EvaluationSummary:
    written_by: str
    protocol: str
    description: str
    data: str
    seeds: list[int]
    split_seed: int | None
    cutoffs: list[int]
    against: str | None
    alpha: float
    privacy_limits: bool
    notes: list[str]
    failures: dict[str, str]
    results: list[ScenarioResult]
    comparisons: list[Comparison]

    @cached_property
    def tables(self) -> dict[str, list[str]]:
        """Each table's title maps to its metrics, of which the first is the headline."""
        lists = {f"Lists of {cutoff}": [f"{metric}@{cutoff}" for metric in METRICS] for cutoff in self.cutoffs}
        return lists or {"Rebuilt vectors": ["spearman", "cosine"]}

    @cached_property
    def scenarios(self) -> dict[str, list[ScenarioResult]]:
        results: dict[str, list[ScenarioResult]] = {}
        for result in self.results:
            results.setdefault(result.scenario, []).append(result)
        return results

    def reference(self, result: ScenarioResult, metric: str) -> str:
        """Return the model that a result is marked against: itself on the real graph, the chosen one, or the best."""
        # The name settles a tie, so that the order of the models changes no mark.
        best = max(self.scenarios[result.scenario], key=lambda one: (not one.shuffled, one.metrics[metric], one.model))
        return result.model if result.shuffled else self.against or best.model

    def comparison(self, result: ScenarioResult, metric: str) -> Comparison | None:
        """Return the test between a result and its reference."""
        pair = frozenset((result.model, self.reference(result, metric)))
        return self._comparisons.get((result.scenario, metric, pair, result.shuffled))

    def sign(self, result: ScenarioResult, metric: str) -> int:
        """Return 1 or -1 where a result is significantly above or below its reference, and otherwise 0."""
        test = self.comparison(result, metric)
        if test is None or not test.significant:
            return 0
        is_first = test.model == result.model and not result.shuffled
        return 1 if (test.difference > 0) == is_first else -1

    @cached_property
    def _comparisons(self) -> dict[tuple[str, str, frozenset[str], bool], Comparison]:
        return {
            (test.scenario, test.metric, frozenset((test.model, test.against)), test.shuffled): test
            for test in self.comparisons
        }


def summarise(
    models: Mapping[str, ModelRuns], against: str | None, alpha: float
) -> tuple[list[ScenarioResult], list[Comparison], list[str]]:
    """Return the results and tests of every scenario, and a note for each scenario that has no users."""
    results, comparisons, notes = list[ScenarioResult](), list[Comparison](), list[str]()
    if not models:
        return results, comparisons, notes
    any_model = next(iter(models.values()))
    for scenario in any_model.first.scenarios:
        seeds = any_model.in_scenario(scenario)
        if not any(len(each.users) for each in seeds):
            notes.append(f'Nobody is in "{scenario}": {left_out_text(_left_out(seeds)) or "there is no such user"}.')
            continue
        metrics = [metric for metric in seeds[0].values if metric != FELL_BACK]
        samples = {label: [runs.sample(metric, scenario) for metric in metrics] for label, runs in models.items()}
        real = [label for label, runs in models.items() if not runs.shuffled]
        controls = {label: runs.model.label for label, runs in models.items() if runs.shuffled}
        results += [_result(controls.get(label, label), scenario, models[label], samples[label]) for label in models]
        pairs = list(combinations(real, 2)) if against is None else [(one, against) for one in real if one != against]
        differences = {(one, other): (samples[one], samples[other]) for one, other in pairs}
        comparisons += _compare(scenario, differences, False, alpha)
        differences = {(model, model): (samples[model], samples[label]) for label, model in controls.items()}
        comparisons += _compare(scenario, differences, True, alpha)
    return results, comparisons, notes


def left_out_text(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} with {reason}" for reason, count in counts.items())


def _compare(
    scenario: str,
    pairs: Mapping[tuple[str, str], tuple[list[MetricSample], list[MetricSample]]],
    shuffled: bool,
    alpha: float,
) -> Iterator[Comparison]:
    """Each metric's tests of these pairs of models are one family."""
    tests = {}
    for pair, sides in pairs.items():
        differences = (one - other for one, other in zip(*sides, strict=True))
        tests[pair] = [(each.metric, each.estimate(), each.p_value()) for each in differences]
    adjusted = [holm([p for *_, p in family]) for family in zip(*tests.values(), strict=True)]
    for index, (pair, by_metric) in enumerate(tests.items()):
        for (metric, (_, mean, interval), p), family in zip(by_metric, adjusted, strict=True):
            if mean is not None and interval is not None:
                p_holm = family[index]
                yield Comparison(scenario, metric, *pair, shuffled, mean, list(interval), p, p_holm, p_holm < alpha)


def _left_out(seeds: Sequence[PerUserMetrics]) -> dict[str, int]:
    """Count the users whom no seed tested, each under one reason."""
    counted, counts = np.concatenate([each.users for each in seeds]), {}
    for reason in seeds[0].left_out:
        users = np.setdiff1d(np.concatenate([each.left_out[reason] for each in seeds]), counted)
        counted = np.union1d(counted, users)
        if len(users):
            counts[reason] = len(users)
    return counts


def _result(label: str, scenario: str, runs: ModelRuns, samples: Sequence[MetricSample]) -> ScenarioResult:
    seeds, model_type = runs.in_scenario(scenario), runs.model.model_type
    means = {sample.metric: float(sample.values.mean()) for sample in samples}
    by_seed = {name: [float(each.values[name].mean()) if len(each.users) else None for each in seeds] for name in means}
    for metric in seeds[0].coverage:
        by_seed[metric] = [each.coverage[metric] if len(each.users) else None for each in seeds]
        means[metric] = float(np.mean([each.coverage[metric] for each in seeds if len(each.users)]))
    return ScenarioResult(
        label,
        scenario,
        means,
        {sample.metric: list(interval) for sample in samples if (interval := sample.estimate().interval)},
        by_seed,
        users=len(samples[0].users),
        unit=seeds[0].unit,
        left_out=_left_out(seeds),
        fallback=float(np.concatenate([each.values.get(FELL_BACK, [False]) for each in seeds]).mean()),
        fit_seconds=float(np.mean([result.fit_seconds for result in runs.results.values()])),
        hit_cap=runs.hit_cap,
        reconstruction=model_type.reconstruction,
        plus_friends=not model_type.social and "friends" in model_type.uses and any(s.named_friends for s in seeds),
        shuffled=runs.shuffled,
        options=runs.model.all_options,
    )
