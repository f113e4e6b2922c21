"""Confidence intervals and paired tests, over users and seeds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtr, stdtrit

from warmstart.arrays import Array

CONFIDENCE = 0.95
# A mean or a standard error below this is rounding noise.
_NOISE = 1e-12


class Estimate(NamedTuple):
    users: int
    mean: float | None = None
    interval: tuple[float, float] | None = None
    """It needs two users."""

    @classmethod
    def around(cls, users: int, mean: float, margin: float) -> Self:
        return cls(users, float(mean), (float(mean - margin), float(mean + margin)))

    @property
    def margin(self) -> float:
        return 0.0 if self.interval is None else (self.interval[1] - self.interval[0]) / 2

    def minus_independent(self, other: "Estimate") -> "Estimate":
        """Subtract an estimate that rests on other users. The margins add in quadrature."""
        users = min(self.users, other.users)
        if self.mean is None or other.mean is None or users < 2:
            return Estimate(users)
        return Estimate.around(users, self.mean - other.mean, np.hypot(self.margin, other.margin))


@dataclass(frozen=True, eq=False)
class MetricSample:
    """It holds one metric's value for each user under each seed."""

    metric: str
    users: Array
    """The indices are sorted."""
    by_seed: Array
    """The shape is seeds by users. A value is NaN where that seed did not test that user."""
    flags: frozenset[str] = frozenset()
    """A report shows these caveats, such as `epoch cap`, beside the figure."""

    @cached_property
    def values(self) -> Array:
        """Each user's mean over the seeds counts once, or more seeds would feign more users."""
        values: Array = np.nanmean(self.by_seed, axis=0)
        return values

    @property
    def seed_means(self) -> list[float]:
        """A seed that tested nobody has no mean here."""
        return [float(np.nanmean(values)) for values in self.by_seed if not np.isnan(values).all()]

    def among(self, users: Array) -> Self:
        if np.array_equal(users, self.users):
            return self
        kept = np.isin(self.users, users)
        return replace(self, users=self.users[kept], by_seed=self.by_seed[:, kept])

    def estimate(self) -> Estimate:
        """Return the mean with its t interval."""
        if len(self.users) < 2:
            return Estimate(len(self.users), *self.values.tolist())
        error, freedom = self._standard_error
        return Estimate.around(len(self.users), self.values.mean(), stdtrit(freedom, (1 + CONFIDENCE) / 2) * error)

    def p_value(self) -> float:
        """Return the two-sided t-test's p-value for a mean of zero."""
        if len(self.users) < 2:
            return 1.0
        (error, freedom), mean = self._standard_error, abs(self.values.mean())
        if error > _NOISE:
            return float(2 * stdtr(freedom, -mean / error))
        # Without any spread there is no t. The sign test's value does not make two users a certainty.
        return 0.5 ** (len(self.users) - 1) if mean > _NOISE else 1.0

    @cached_property
    def _standard_error(self) -> tuple[float, float]:
        """The variance is var(users) / n + var(seeds) / s, with Satterthwaite's degrees of freedom."""
        of_users, of_seeds, seeds = self.values.var(ddof=1), 0.0, len(means := self.seed_means)
        if seeds > 1:
            # Seeds that draw different users differ by that luck too, which the first term has already counted. With
            # w[s, u] the weight of user u in seed s's mean, it adds var(users) * sum over u of var(w[:, u]).
            tested = ~np.isnan(self.by_seed)
            tested = tested[tested.any(axis=1)]
            weights = tested / tested.sum(axis=1, keepdims=True)
            of_seeds = max(0.0, np.var(means, ddof=1) - of_users * weights.var(axis=0, ddof=1).sum())
        variances = np.array([of_users / len(self.users), of_seeds / seeds])
        if not variances.any():
            return 0.0, 1.0
        shares = variances / variances.sum()
        return float(np.sqrt(variances.sum())), 1 / float(np.sum(shares**2 / [len(self.users) - 1, max(seeds - 1, 1)]))

    def __sub__(self, other: "MetricSample") -> "MetricSample":
        """The difference is for the users who are in both, and is seed by seed where both have as many seeds."""
        one, other = self.among(other.users), other.among(self.users)
        base = other.by_seed if len(other.by_seed) == len(one.by_seed) else other.values
        return MetricSample(self.metric, one.users, one.by_seed - base, self.flags | other.flags)

    def gain_over(self, other: "MetricSample") -> "MetricSample":
        """Return the difference as a share of the other's mean, or an empty sample where that mean is zero.

        That mean is uncertain too, so each value is the user's term in the linearised ratio (the delta method).
        """
        gains = self - other
        if not other.among(gains.users).values.sum():
            return gains.among(np.empty(0))
        base = self.among(gains.users).by_seed - gains.by_seed
        shares = gains.by_seed - gains.values.mean() * (base / np.nanmean(base) - 1)
        return replace(gains, by_seed=shares / abs(np.nanmean(base)))


def pooled(samples: Iterable[MetricSample]) -> MetricSample:
    """Return the mean of samples that have the same users and seeds."""
    first, *_ = every = list(samples)
    flags = frozenset[str]().union(*(each.flags for each in every))
    return replace(first, by_seed=np.mean([each.by_seed for each in every], axis=0), flags=flags)


def holm(p_values: Sequence[float]) -> list[float]:
    """Return the Holm-Bonferroni adjusted p-values of one family of tests."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(p_values), 0, -1))
    return [min(float(each), 1.0) for each in adjusted]
