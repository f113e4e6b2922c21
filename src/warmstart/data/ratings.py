"""The scale of a set of ratings, and the threshold under which one is a dislike."""

import math
from typing import NamedTuple, Self

import numpy as np

from warmstart.arrays import Array

USUAL_TOPS = 5, 10, 20, 100
DISLIKED_SHARE = 0.42
# Among so many ratings somebody has given the highest, and a stray value is under a hundredth of them.
ENOUGH_RATINGS, STRAY_RATIO = 100, 4


class RatingScale(NamedTuple):
    low: float = 1.0
    high: float = 5.0

    @classmethod
    def of(cls, values: Array) -> Self:
        """A few ratings may not reach the ends of their scale, so those are the nearest usual ones."""
        ratings = _without_strays(values[~np.isnan(values)])
        if not len(ratings) or (ratings == 1).all():
            return cls()
        are_enough = len(ratings) >= ENOUGH_RATINGS
        high = float(np.quantile(ratings, 0.99, method="lower") if are_enough else ratings.max())
        if (lowest := float(ratings.min())) < 0 and -lowest >= high / 2:
            return cls(lowest, max(high, -lowest))
        if ratings.max() <= 1:
            return cls(0.0, 1.0)
        top = next((usual for usual in USUAL_TOPS if usual >= high), high)
        low = float(ratings[ratings >= 0].min(initial=1))
        return cls(low, max(2.0, float(ratings[ratings <= top].max())) if are_enough else float(top))

    @property
    def threshold(self) -> float:
        """It is zero on a scale that has both signs, and otherwise a half-step near the middle."""
        return 0.0 if self.low < 0 else math.ceil(2 * (self.low + DISLIKED_SHARE * (self.high - self.low))) / 2


def _without_strays(values: Array) -> Array:
    """A slip or a placeholder lies far outside the other ratings, or is the rare negative one among them."""
    if len(values) >= ENOUGH_RATINGS and (values < 0).mean() < 0.01:
        values = values[values >= 0]
    distinct = np.unique(values)
    if len(distinct) > 2 and distinct[0] < -STRAY_RATIO * distinct[-1] < 0 <= distinct[1]:
        values, distinct = values[values > distinct[0]], distinct[1:]
    # Counts have far values too, but crowd at their low end.
    if len(distinct) > 3 and distinct[-1] > STRAY_RATIO * distinct[-2] and np.median(values) > max(2, distinct[-2] / 2):
        values = values[values < distinct[-1]]
    return values


def zero_means_unrated(values: Array) -> bool:
    """Some sites write 0 for no rating. It then far outnumbers the ratings just above it."""
    ratings, scale = values[~np.isnan(values)], RatingScale.of(values)
    others = np.count_nonzero((ratings > 0) & (ratings < scale.threshold))
    return len(ratings) >= ENOUGH_RATINGS and scale.low == 0 and bool(0 < 3 * others < np.count_nonzero(ratings == 0))


def look_like_counts(values: Array, are_called_ratings: bool) -> bool:
    """Counts crowd at their low end, and have no highest value."""
    values = _without_strays(values) if are_called_ratings else values
    numbers = values[values > 0]
    if not len(numbers) or (values < 0).any() or ((values == 0).any() and (numbers == 1).all()):
        return False
    if (numbers == 1).all() or (numbers.max() > 20 and np.median(numbers) <= 2):
        return True
    high = np.quantile(numbers, 0.99, method="lower") if len(numbers) >= ENOUGH_RATINGS else numbers.max()
    if high > USUAL_TOPS[-1] or (high > 10 and np.median(numbers) <= high / 10):
        return True
    distinct, counts = np.unique(numbers, return_counts=True)
    return not are_called_ratings and bool(high <= 1 or (counts.argmax() == 0 and distinct[0] <= 1))
