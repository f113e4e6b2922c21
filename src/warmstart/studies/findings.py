"""What a study finds: tables, and verdicts on a paper's claims."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from warmstart.arrays import Array
from warmstart.evaluation.significance import holm
from warmstart.studies.samples import Estimate, Sample

# The SGP paper's level.
ALPHA = 0.01
FEWEST_USERS = 100


class Cell(NamedTuple):
    row: str
    column: str
    sample: Sample
    gain: Estimate | None
    """Over the table's `against` row."""
    p_holm: float | None

    @property
    def sign(self) -> int:
        """1 or -1 where it is significantly above or below that row."""
        if self.gain is None or self.p_holm is None or self.p_holm >= ALPHA or self.gain.users < FEWEST_USERS:
            return 0
        return int(np.sign(self.gain.mean or 0))


@dataclass(frozen=True)
class Table:
    title: str
    rows: Mapping[str, Mapping[str, Sample]]
    """By row, then by column."""
    against: str | None = None
    """The row against which the others are tested."""
    chart: Literal["bars", "lines", "boxes"] = "bars"
    note: str = ""

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for samples in self.rows.values() for column in samples))

    @cached_property
    def cells(self) -> dict[tuple[str, str], Cell]:
        return {(cell.row, cell.column): cell for column in self.columns for cell in self._tested(column)}

    def _tested(self, column: str) -> Iterator[Cell]:
        """The tests of one column are one family."""
        samples = {row: each[column] for row, each in self.rows.items() if column in each}
        base = samples.get(self.against or "")
        rivals = {} if base is None else {row: each for row, each in samples.items() if row != self.against}
        gains = {row: sample.over(samples[self.against or ""]) for row, sample in rivals.items()}
        unadjusted = np.array([(sample - samples[self.against or ""]).p_value() for sample in rivals.values()])
        p_values = dict(zip(rivals, holm(unadjusted[:, None])[:, 0].tolist(), strict=True))
        for row, sample in samples.items():
            yield Cell(row, column, sample, gains[row].estimate() if row in gains else None, p_values.get(row))


@dataclass(frozen=True)
class Claim:
    text: str
    paper: str
    """The paper's own figure."""
    gain: Estimate
    """Ours, as a share, turned so that the claim says that it is above zero."""
    marks: frozenset[str] = frozenset()

    @classmethod
    def above(cls, text: str, paper: str, one: Sample, other: Sample) -> "Claim":
        return cls(text, paper, one.over(other).estimate(), one.marks | other.marks)

    @property
    def verdict(self) -> str:
        if self.gain.users < FEWEST_USERS or self.gain.interval is None:
            return "no verdict"
        low, high = self.gain.interval
        return "holds" if low > 0 else "does not hold" if high < 0 else "unclear"


class Points(NamedTuple):
    """Of one kind, in one model's picture."""

    model: str
    kind: str
    """`user`, `anchor`, `friend` or `item`."""
    anchor: int
    """Whose they are, from 1; 0 for the crowd."""
    places: Array


@dataclass(frozen=True)
class Findings:
    tables: list[Table]
    claims: list[Claim]
    points: list[Points] = field(default_factory=list)
