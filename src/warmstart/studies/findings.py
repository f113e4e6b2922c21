"""What a study finds: tables, and verdicts on a paper's claims."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple, Self, TypeAlias

from warmstart.evaluation.report.document import ChartSeries
from warmstart.evaluation.runs import ModelRuns
from warmstart.evaluation.significance import Estimate, MetricSample

FEWEST_USERS = 100

SampleGrid: TypeAlias = Mapping[str, Mapping[str, MetricSample]]
"""The keys are rows, and then columns."""


class StudyTable(NamedTuple):
    title: str
    rows: SampleGrid
    against: str | None = None
    """The other rows are tested against this one."""
    chart: Literal["bars", "lines", "boxes"] = "bars"
    note: str = ""


class Claim(NamedTuple):
    text: str
    paper: str
    """This is the paper's own figure."""
    gain: Estimate
    """This is our figure, as a share. The claim says that it is above zero."""
    flags: frozenset[str] = frozenset()

    @classmethod
    def positive(cls, text: str, paper: str, gain: MetricSample) -> Self:
        return cls(text, paper, gain.estimate(), gain.flags)

    @classmethod
    def above(cls, text: str, paper: str, one: MetricSample, other: MetricSample) -> Self:
        return cls.positive(text, paper, one.gain_over(other))

    @property
    def verdict(self) -> str:
        if self.gain.users < FEWEST_USERS or self.gain.interval is None:
            return "no verdict"
        low, high = self.gain.interval
        return "holds" if low > 0 else "does not hold" if high < 0 else "unclear"


class Findings(NamedTuple):
    tables: list[StudyTable]
    claims: list[Claim]
    points: Mapping[str, list[ChartSeries]] = {}
    """Each model's t-SNE points are labelled by their kind, and coloured by their anchor's number."""


def by_metric(results: Mapping[str, ModelRuns], metrics: Mapping[str, str]) -> dict[str, dict[str, MetricSample]]:
    """`metrics` maps each column's title to its metric."""
    return {row: {title: runs.sample(metric) for title, metric in metrics.items()} for row, runs in results.items()}


def best(samples: Iterable[MetricSample]) -> MetricSample:
    return max(samples, key=lambda sample: sample.values.sum())
