"""The scale of a query's vector sets how far its list departs from the item biases, and so from popularity.

An aggregate is as long for one neighbour as for fifty, and training cannot teach the right length: the teacher has
seen the very pairs that it is asked to rank. So the scale is chosen on validation data.
"""

from collections.abc import Callable
from functools import cache
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from warmstart.arrays import Array, inverse, row_sizes
from warmstart.data.batch import QueryBatch

if TYPE_CHECKING:
    from warmstart.training.validation import Validation

_GAINS, _SHRINKAGES = (1.0, 0.7, 1.4, 2.0), (0.0, 1.5, 4.0)


class QueryScaling(NamedTuple):
    """A vector from n items and friends is scaled by gain * n / (n + shrinkage)."""

    gain: float = 1.0
    shrinkage: float = 0.0

    def scale(self, vectors: Array, queries: QueryBatch) -> Array:
        count = (row_sizes(queries.history) + row_sizes(queries.friends)).astype(np.float32)
        scaled: Array = vectors * (self.gain * count * inverse(count + self.shrinkage))[:, None]
        return scaled


def calibrate(
    validation: "Validation", encode: Callable[[QueryBatch], Array], items: Array, biases: Array
) -> QueryScaling:
    from warmstart.training.validation import ValidationScorer

    encoded = cache(encode)

    def ndcg(scaling: QueryScaling) -> float:
        scorer = ValidationScorer.biased(lambda queries: scaling.scale(encoded(queries), queries), items, biases)
        return validation.ndcg(scorer, validation.scenarios)

    return max((QueryScaling(*pair) for pair in product(_GAINS, _SHRINKAGES)), key=ndcg)
