"""The best columns of many rows, for validation."""

import numpy as np

from warmstart.arrays import Array
from warmstart.kernels.compile import parallel, prange


@parallel
def top_columns(scores: Array, count: int) -> Array:
    """Each row's `count` best columns, ties to the earlier; -1 where only -inf and NaN remain."""
    result = np.full((len(scores), count), -1, np.int64)
    for row in prange(len(scores)):
        values, chosen = scores[row], result[row]
        best = np.full(count, -np.inf, scores.dtype)
        worst = best[-1]
        for column in range(len(values)):
            value = values[column]
            if value > worst:
                place = count - 1
                while place > 0 and best[place - 1] < value:
                    best[place], chosen[place] = best[place - 1], chosen[place - 1]
                    place -= 1
                best[place], chosen[place] = value, column
                worst = best[-1]
    return result
