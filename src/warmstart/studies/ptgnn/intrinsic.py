"""How well vectors are rebuilt from a few neighbours."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

from warmstart.compute.threads import limited
from warmstart.errors import WarmstartError
from warmstart.evaluation.intrinsic.exam import Question, questions
from warmstart.evaluation.intrinsic.rules import GROUND_TRUTH_OPTIONS, SHOTS, check_entrants, reference_labels
from warmstart.evaluation.intrinsic.solvers import REFERENCES, Solver
from warmstart.metrics import spearman
from warmstart.models.base import Config
from warmstart.models.neural.ptgnn.backbones import BACKBONES
from warmstart.models.neural.ptgnn.config import PTGNNConfig
from warmstart.models.neural.ptgnn.thresholds import scarcity, well_observed
from warmstart.models.registry import ModelChoice
from warmstart.studies.findings import Claim, Findings, Table
from warmstart.studies.folder import Sheet
from warmstart.studies.lab import Entry, Lab
from warmstart.studies.ptgnn.grid import grid, label, over_backbones
from warmstart.studies.rooms import SPLIT_SEED, Room
from warmstart.studies.samples import Sample, best
from warmstart.training.run import Run

DEPTHS, DEEPENED = (1, 2, 3, 4), ("plain", "basic", "full")
RATES = (0.0002, 0.0004, 0.001, 0.002, 0.003, 0.005, 0.01, 0.02)
METRIC = "spearman"
_STEPS = (
    ("A plain GNN beats the teacher on the cut graph", "+2.6% to +24.9%", "plain", "teacher"),
    ("Pre-training beats the plain GNN", "+1.8% to +15.2%", "basic", "plain"),
    ("The meta aggregator adds to it", "+1.1% to +18.2%", "meta", "basic"),
    ("The sampler adds to it", "+1.1% to +18.2%", "nsampler", "basic"),
)

Rows = Mapping[str, Mapping[str, Sample]]


@dataclass(frozen=True, eq=False)
class Rebuilding(Room):
    teaching: PTGNNConfig

    protocol = "intrinsic"
    metrics = (METRIC,)

    @property
    def terms(self) -> dict[str, Any]:
        return super().terms | self.teaching.model_dump(include=set(GROUND_TRUTH_OPTIONS))

    @cached_property
    def _taught(self) -> tuple[list[Question], bool]:
        """The questions, and whether their teacher hit its cap. One thread gives every process the same truth."""
        run = Run(SPLIT_SEED, self.device)
        with limited(1):
            return list(questions(self.data, self.teaching, SPLIT_SEED, run)), _hit_cap(run)

    @property
    def _questions(self) -> list[Question]:
        return self._taught[0]

    def values_to_try(self, config: Config, grid: bool) -> Mapping[str, Sequence[Any]]:
        assert isinstance(config, PTGNNConfig)
        return {"pretrain_learning_rate" if config.pretrains else "learning_rate": RATES}

    def score(self, choice: ModelChoice) -> tuple[float, bool]:
        """On the validation nodes of the first question."""
        run, puzzle = Run(SPLIT_SEED, self.device), self._questions[0].puzzle
        rebuilt = self._solved(self._questions[0], choice, run).predict(puzzle.validation)
        return float(spearman(rebuilt, puzzle.truth[puzzle.validation]).mean()), _hit_cap(run)

    def sit(self, choice: ModelChoice, seed: int) -> Sheet:
        """Each sheet also holds the untrained references, which cost nothing."""
        run, marks = Run(seed, self.device), {}
        for question in self._questions:
            puzzle = question.puzzle
            rebuilt = {METRIC: self._solved(question, choice, run).predict(puzzle.test)}
            rebuilt |= {reference.__name__: reference(puzzle) for reference in REFERENCES}
            scores = {name: spearman(vectors, question.answers) for name, vectors in rebuilt.items()}
            marks[question.name] = {"case": puzzle.test} | scores
        about = scarcity(self.data, self.teaching) + ["The ground truth's teacher hit its epoch cap."] * self._taught[1]
        return Sheet(marks, {"hit_cap": _hit_cap(run), "about": about})

    def _solved(self, question: Question, choice: ModelChoice, run: Run) -> Solver:
        assert isinstance(choice.config, PTGNNConfig)
        solver = Solver(question.puzzle, choice.config, run)
        solver.train()
        return solver


def intrinsic(lab: Lab) -> Findings:
    check_entrants([entrant := lab.entrant("ptgnn")])
    teaching = entrant.choice.config
    assert isinstance(teaching, PTGNNConfig)
    if not len(well_observed(lab.data, teaching)):
        raise WarmstartError(" Also, ".join(scarcity(lab.data, teaching)))
    room = Rebuilding(lab.data, lab.device, teaching)
    results = lab.measure(room, grid(lambda variant: variant))
    deeper = {
        (variant, depth): Entry(f"ptgnn:variant={variant}").but(layers=depth)
        for variant, depth in product(DEEPENED, DEPTHS)
    }
    by_depth, first = lab.measure(room, deeper), next(iter(results.values()))
    asked = first.scenarios
    references = {
        name: {each: first.of(reference.__name__, each).unmarked() for each in asked}
        for name, reference in zip(reference_labels([entrant]), REFERENCES, strict=True)
    }
    teacher = next(iter(references))
    rows = {name: {each: result.of(METRIC, each) for each in asked} for name, result in results.items()}
    means = over_backbones(rows)
    depths = {
        each: {
            name: {f"depth {depth}": by_depth[name, depth].of(METRIC, each) for depth in DEPTHS} for name in DEEPENED
        }
        for each in asked
    }
    note = (
        "Each variant is tuned on GraphSAGE at depth 2, where the paper has 3, and keeps those options on the others."
    )
    tables = [
        Table("Spearman's correlation, as a mean over the backbones", references | means, "basic"),
        Table("Spearman's correlation by backbone and variant", references | rows, teacher, note=note),
        *(Table(f"By depth: {each}", table, "plain", "lines") for each, table in depths.items()),
    ]
    steps = _steps(means | {"teacher": references[teacher]})
    return Findings(tables, [*steps, *_every_backbone(rows), *_fewer(means), *_depths(depths)])


def _hit_cap(run: Run) -> bool:
    return any(report.hit_cap for report in run.reports)


def _steps(rows: Rows) -> Iterator[Claim]:
    for text, paper, better, worse in _STEPS:
        for asked, sample in rows[better].items():
            yield Claim.above(f"{text} ({asked})", paper, sample, rows[worse][asked])


def _every_backbone(rows: Rows) -> Iterator[Claim]:
    for asked in rows[label("gat", "basic")]:
        gains = {name: rows[label(name, "basic")][asked].over(rows[label(name, "plain")][asked]) for name in BACKBONES}
        name, least = min(gains.items(), key=lambda pair: pair[1].values.sum())
        text = f"Pre-training helps even the backbone that gains least ({asked}), here {name}"
        yield Claim(text, "+1.8% at the least", least.estimate(), least.marks)


def _fewer(rows: Rows) -> Iterator[Claim]:
    for kind in dict.fromkeys(asked.partition(",")[0] for asked in rows["plain"]):
        few, more = (f"{kind}, {shots} neighbours" for shots in SHOTS)
        text = f"A plain GNN does better with {SHOTS[1]} neighbours than with {SHOTS[0]} ({kind})"
        yield Claim.above(text, "+0.1% to +6.1%", rows["plain"][more], rows["plain"][few])
        lead = rows["full"][few].over(rows["plain"][few]) - rows["full"][more].over(rows["plain"][more])
        yield Claim(
            f"PT-GNN's lead over it grows with fewer ({kind})", "said to stay competitive", lead.estimate(), lead.marks
        )


def _depths(depths: Mapping[str, Rows]) -> Iterator[Claim]:
    for asked, rows in depths.items():
        one, two, three, four = rows["full"].values()
        yield Claim.above(
            f"Depth 3 is the full model's best ({asked})", "shown in a plot", three, best([one, two, four])
        )
        worst = min(two, three, four, key=lambda sample: sample.values.sum())
        yield Claim.above(f"Depth 1 is its worst ({asked})", "shown in a plot", worst, one)
        text = f"At the paper's depth of 3, both additions add to pre-training ({asked})"
        yield Claim.above(text, "+1.1% to +18.2%", three, rows["basic"]["depth 3"])
