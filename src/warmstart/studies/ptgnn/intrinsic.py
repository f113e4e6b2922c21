"""How well vectors are rebuilt from a few neighbours."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from warmstart.compute.threads import limited
from warmstart.evaluation.intrinsic.options import GROUND_TRUTH_OPTIONS, SHOTS, baseline_labels, teacher_config
from warmstart.evaluation.intrinsic.split import ReconstructionScenario
from warmstart.evaluation.intrinsic.task import ReconstructionTask
from warmstart.evaluation.runs import RunResult, RunSpec
from warmstart.evaluation.specs import ModelSpec
from warmstart.models.base import Config
from warmstart.models.neural.ptgnn.backbones import BACKBONES
from warmstart.models.neural.ptgnn.config import PTGNNConfig
from warmstart.models.neural.ptgnn.thresholds import scarcity
from warmstart.studies.context import StudyContext
from warmstart.studies.findings import Claim, Findings, SampleGrid, StudyTable, best
from warmstart.studies.ptgnn.grid import grid, label, over_backbones
from warmstart.studies.tasks import SPLIT_SEED

DEPTHS, DEEPENED = (1, 2, 3, 4), ("plain", "basic", "full")
RATES = (2e-5, 5e-5, 0.0001, 0.0002, 0.0004, 0.001, 0.002, 0.003, 0.005, 0.01, 0.02)
# The plain GNN may do best with the smallest steps, and then needs far more epochs than a fit has by default.
PLAIN_EPOCHS = 2000
METRIC = "spearman"
BASELINE_COLUMNS = ("second_fit", "mean_of_neighbours", "mean_of_targets")
_STEPS = (
    ("A plain GNN beats the teacher on the cut graph", "+2.6% to +24.9%", "plain", "teacher"),
    ("Pre-training beats the plain GNN", "+1.8% to +15.2%", "basic", "plain"),
    ("The meta aggregator adds to it", "+1.1% to +18.2%", "meta", "basic"),
    ("The sampler adds to it", "+1.1% to +18.2%", "nsampler", "basic"),
)


class StudyReconstructionTask(ReconstructionTask):
    @property
    def cache_key(self) -> dict[str, Any]:
        return super().cache_key | self.teacher.model_dump(include=set(GROUND_TRUTH_OPTIONS))

    def scenarios(self, seed: int) -> list[ReconstructionScenario]:
        """Every seed has the same ground truth. It is fitted on one thread, so that every process has it too."""
        with limited(1):
            return super().scenarios(SPLIT_SEED)

    def search_space(self, config: Config, grid: bool) -> Mapping[str, Sequence[Any]]:
        assert isinstance(config, PTGNNConfig)
        return {"pretrain_learning_rate" if config.pretrains else "learning_rate": RATES}

    def run(self, spec: RunSpec) -> RunResult:
        """Each stored run also holds the baselines, so that a resumed study need not fit the ground truth."""
        result = super().run(spec)
        if spec.validation:
            return result
        columns = {METRIC: result} | dict(zip(BASELINE_COLUMNS, self.baselines(spec.seed).values(), strict=True))
        scenarios = {
            name: replace(each, values={key: run.scenarios[name].values[METRIC] for key, run in columns.items()})
            for name, each in result.scenarios.items()
        }
        capped = ["The ground truth's teacher hit its epoch cap."] * self.teacher_hit_cap
        return replace(result, scenarios=scenarios, notes=scarcity(self.data, self.teacher) + capped)


def intrinsic(study: StudyContext) -> Findings:
    config = teacher_config([study.untuned("ptgnn")])
    task = StudyReconstructionTask(
        data=study.data, protocol="intrinsic", split_seed=SPLIT_SEED, device=study.device, teacher=config
    )
    models = grid(lambda _, variant: f"ptgnn:variant={variant}") | {
        label(name, "plain"): ModelSpec(f"ptgnn:variant=plain,backbone={name}")
        for name in BACKBONES
        if name != config.backbone
    }
    results = study.measure(task, {name: _uncapped(study, model) for name, model in models.items()})
    deeper = {
        (variant, depth): _uncapped(study, ModelSpec(f"ptgnn:variant={variant}").with_options(layers=depth))
        for variant, depth in product(DEEPENED, DEPTHS)
    }
    by_depth, first = study.measure(task, deeper), next(iter(results.values()))
    scenarios = list(first.first.scenarios)
    baselines = {
        name: {each: replace(first.sample(column, each), flags=frozenset()) for each in scenarios}
        for name, column in zip(baseline_labels(config), BASELINE_COLUMNS, strict=True)
    }
    teacher = next(iter(baselines))
    rows = {name: {each: runs.sample(METRIC, each) for each in scenarios} for name, runs in results.items()}
    means = over_backbones(rows)
    depths = {
        each: {
            name: {f"depth {depth}": by_depth[name, depth].sample(METRIC, each) for depth in DEPTHS}
            for name in DEEPENED
        }
        for each in scenarios
    }
    note = (
        "The depth is 2, where the paper has 3. The plain GNN is tuned for each backbone, which favours it. "
        "The other variants keep the options that were tuned on GraphSAGE."
    )
    tables = [
        StudyTable("Spearman's correlation, as a mean over the backbones", baselines | means, "basic"),
        StudyTable("Spearman's correlation by backbone and variant", baselines | rows, teacher, note=note),
        *(StudyTable(f"By depth: {each}", table, "plain", "lines") for each, table in depths.items()),
    ]
    steps = _steps(means | {"teacher": baselines[teacher]})
    return Findings(tables, [*steps, *_every_backbone(rows), *_fewer(means), *_depths(depths)])


def _uncapped(study: StudyContext, model: ModelSpec) -> ModelSpec:
    keeps_its_own = model.options["variant"] != "plain" or {"epochs", "patience"} & study.budget.options.keys()
    return model if keeps_its_own else model.with_options(epochs=PLAIN_EPOCHS)


def _steps(rows: SampleGrid) -> Iterator[Claim]:
    for text, paper, better, worse in _STEPS:
        for scenario, sample in rows[better].items():
            yield Claim.above(f"{text} ({scenario})", paper, sample, rows[worse][scenario])


def _every_backbone(rows: SampleGrid) -> Iterator[Claim]:
    for scenario in rows[label("gat", "basic")]:
        gains = {
            name: rows[label(name, "basic")][scenario].gain_over(rows[label(name, "plain")][scenario])
            for name in BACKBONES
        }
        name, least = min(gains.items(), key=lambda pair: pair[1].values.sum())
        text = f"Pre-training helps even the backbone that gains least ({scenario}), here {name}"
        yield Claim.positive(text, "+1.8% at the least", least)


def _fewer(rows: SampleGrid) -> Iterator[Claim]:
    for kind in dict.fromkeys(scenario.partition(",")[0] for scenario in rows["plain"]):
        few, more = (f"{kind}, {shots} neighbours" for shots in SHOTS)
        text = f"A plain GNN does better with {SHOTS[1]} neighbours than with {SHOTS[0]} ({kind})"
        yield Claim.above(text, "+0.1% to +6.1%", rows["plain"][more], rows["plain"][few])
        lead = rows["full"][few].gain_over(rows["plain"][few]) - rows["full"][more].gain_over(rows["plain"][more])
        yield Claim.positive(f"PT-GNN's lead over it grows with fewer ({kind})", "said to stay competitive", lead)


def _depths(depths: Mapping[str, SampleGrid]) -> Iterator[Claim]:
    for scenario, rows in depths.items():
        one, two, three, four = rows["full"].values()
        yield Claim.above(
            f"Depth 3 is the full model's best ({scenario})", "shown in a plot", three, best([one, two, four])
        )
        worst = min(two, three, four, key=lambda sample: sample.values.sum())
        yield Claim.above(f"Depth 1 is its worst ({scenario})", "shown in a plot", worst, one)
        text = f"At the paper's depth of 3, both additions add to pre-training ({scenario})"
        yield Claim.above(text, "+1.1% to +18.2%", three, rows["basic"]["depth 3"])
