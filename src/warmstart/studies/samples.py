"""Figures by user, and what can be inferred from them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtr, stdtrit

from warmstart.arrays import Array
from warmstart.evaluation.significance import CONFIDENCE, paired_p_values


class Estimate(NamedTuple):
    users: int
    mean: float | None = None
    interval: tuple[float, float] | None = None
    """At 95%. It needs two users."""

    @classmethod
    def around(cls, users: int, mean: float, margin: float) -> Self:
        return cls(users, float(mean), (float(mean - margin), float(mean + margin)))

    @property
    def margin(self) -> float:
        return 0.0 if self.interval is None else (self.interval[1] - self.interval[0]) / 2

    def less(self, other: "Estimate") -> "Estimate":
        """For estimates from different users."""
        users = min(self.users, other.users)
        if self.mean is None or other.mean is None or users < 2:
            return Estimate(users)
        return Estimate.around(users, self.mean - other.mean, np.hypot(self.margin, other.margin))


@dataclass(frozen=True, eq=False)
class Sample:
    metric: str
    people: Array
    """Sorted indices."""
    by_seed: Array
    """Seeds by people."""
    marks: frozenset[str] = frozenset()
    """What a reader must know, such as `epoch cap`."""

    @property
    def values(self) -> Array:
        """Someone whom several seeds test is still one user, or more seeds would feign certainty."""
        values: Array = self.by_seed.mean(axis=0)
        return values

    @property
    def seed_means(self) -> list[float]:
        return [float(values.mean()) for values in self.by_seed if len(values)]

    def among(self, people: Array) -> Self:
        kept = np.isin(self.people, people)
        return replace(self, people=self.people[kept], by_seed=self.by_seed[:, kept])

    def unmarked(self) -> Self:
        return replace(self, marks=frozenset())

    def estimate(self) -> Estimate:
        if len(self.people) < 2:
            return Estimate(len(self.people), *self.values.tolist())
        error, freedom = self._error()
        return Estimate.around(len(self.people), self.values.mean(), stdtrit(freedom, (1 + CONFIDENCE) / 2) * error)

    def p_value(self) -> float:
        """That the mean is zero."""
        if len(self.people) < 2:
            return 1.0
        error, freedom = self._error()
        return float(2 * stdtr(freedom, -abs(self.values.mean()) / error) if error else paired_p_values(self.values))

    def _error(self) -> tuple[float, float]:
        """The mean's standard error, from users and seeds, and Satterthwaite's degrees of freedom."""
        sources = [each for each in (self.values, self.by_seed.mean(axis=1)) if len(each) > 1]
        variances = np.array([each.var(ddof=1) / len(each) for each in sources])
        if not variances.any():
            return 0.0, 1.0
        shares = variances / variances.sum()
        return float(np.sqrt(variances.sum())), 1 / float(np.sum(shares**2 / [len(each) - 1 for each in sources]))

    def __sub__(self, other: "Sample") -> "Sample":
        """For the people who are in both, and seed by seed where both have as many."""
        one, other = self.among(other.people), other.among(self.people)
        base = other.by_seed if len(other.by_seed) == len(one.by_seed) else other.values
        return Sample(self.metric, one.people, one.by_seed - base, self.marks | other.marks)

    def over(self, other: "Sample") -> "Sample":
        """The gain as a share of the other's mean. Over a mean of zero there is no such thing.

        That mean is uncertain too, so each value is the person's part in the linearised ratio (the delta method).
        """
        gains = self - other
        rival = self.among(gains.people).by_seed - gains.by_seed
        if not other.among(gains.people).values.sum():
            return gains.among(np.empty(0))
        shares = gains.by_seed - gains.by_seed.mean() * (rival / rival.mean() - 1)
        return replace(gains, by_seed=shares / abs(rival.mean()))


def pooled(samples: Iterable[Sample]) -> Sample:
    """The mean of samples of the same people and seeds."""
    first, *_ = every = list(samples)
    marks = frozenset[str]().union(*(each.marks for each in every))
    return replace(first, by_seed=np.mean([each.by_seed for each in every], axis=0), marks=marks)


def best(samples: Iterable[Sample]) -> Sample:
    return max(samples, key=lambda sample: sample.values.sum())
