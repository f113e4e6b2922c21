"""The reconstruction task: train a model on each scenario's cut graph, and measure the vectors that it rebuilds."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from warmstart.arrays import Array
from warmstart.errors import WarmstartError
from warmstart.evaluation.intrinsic.options import baseline_labels
from warmstart.evaluation.intrinsic.reconstructors import BASELINES, Reconstructor
from warmstart.evaluation.intrinsic.split import ReconstructionScenario, ReconstructionSplit, make_scenarios
from warmstart.evaluation.runs import EvaluationTask, PerUserMetrics, RunResult, RunSpec
from warmstart.metrics import cosines, spearman
from warmstart.models.fitting import shows_progress
from warmstart.models.neural.ptgnn.config import PTGNNConfig
from warmstart.models.neural.ptgnn.thresholds import scarcity, well_observed
from warmstart.training.run import Run


@dataclass(eq=False, kw_only=True)
class ReconstructionTask(EvaluationTask):
    teacher: PTGNNConfig
    """These options shape the ground truth."""
    teacher_hit_cap: bool = field(default=False, init=False)
    _scenarios: dict[int, list[ReconstructionScenario]] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        if not len(well_observed(self.data, self.teacher)):
            raise WarmstartError(" Also, ".join(scarcity(self.data, self.teacher)))

    def scenarios(self, seed: int) -> list[ReconstructionScenario]:
        """Fit the ground truth with a seed, once. What is fitted before the task goes to a worker goes with it."""
        if seed not in self._scenarios:
            run = self._context(seed)
            self._scenarios[seed] = list(make_scenarios(self.data, self.teacher, self.seed_of_split(seed), run))
            self.teacher_hit_cap |= any(report.hit_cap for report in run.reports)
        return self._scenarios[seed]

    def run(self, spec: RunSpec) -> RunResult:
        """A trial is measured on the validation nodes of the first scenario alone."""
        scenarios, config = self.scenarios(spec.seed), spec.model.choice.config
        assert isinstance(config, PTGNNConfig)
        run, measured, started = self._context(spec.seed), {}, time.perf_counter()
        for scenario in scenarios[:1] if spec.validation else scenarios:
            split = scenario.split
            nodes = split.validation if spec.validation else split.test
            truth = split.truth[nodes] if spec.validation else scenario.test_truth
            reconstructor = Reconstructor(split, config, run)
            reconstructor.train()
            measured[scenario.name] = _measure(nodes, reconstructor.predict(nodes), truth, scenario.unit)
        return RunResult(measured, time.perf_counter() - started, any(report.hit_cap for report in run.reports))

    def baselines(self, seed: int) -> dict[str, RunResult]:
        """Return the results of the untrained baselines, by label."""

        def result(baseline: Callable[[ReconstructionSplit], Array]) -> RunResult:
            scenarios = self.scenarios(seed)
            measured = [
                _measure(each.split.test, baseline(each.split), each.test_truth, each.unit) for each in scenarios
            ]
            return RunResult({each.name: metrics for each, metrics in zip(scenarios, measured, strict=True)})

        return dict(zip(baseline_labels(self.teacher), map(result, BASELINES), strict=True))

    def notes(self) -> list[str]:
        note = (
            f"Targets have at least {self.teacher.user_threshold} items or {self.teacher.item_threshold} users. The "
            f"ground truth is {self.teacher.teacher.upper()}'s, from all the data. A fit time is for all scenarios, "
            "without the teacher."
        )
        return [note, *(each[0].upper() + each[1:] for each in scarcity(self.data, self.teacher))]

    def _context(self, seed: int) -> Run:
        return Run(seed, self.device, not self.quiet and shows_progress(None))


def _measure(nodes: Array, rebuilt: Array, truth: Array, unit: str) -> PerUserMetrics:
    return PerUserMetrics(nodes, {"spearman": spearman(rebuilt, truth), "cosine": cosines(rebuilt, truth)}, unit=unit)
