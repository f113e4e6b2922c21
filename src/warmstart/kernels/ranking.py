"""These kernels select the top k columns of many rows."""

import numpy as np

from warmstart.arrays import Array
from warmstart.kernels.compile import parallel, prange, serial

# Most runs of this many scores hold nothing for the top k, which a loop without branches finds out quickly.
RUN = 64


@parallel
def top_columns(scores: Array, count: int) -> Array:
    """Return each row's `count` best columns, with ties to the earlier, and -1 where only -inf and NaN remain."""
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


@serial
def merge_top(
    scores: Array, rows: Array, columns: Array, ranks: Array, excluded: tuple[Array, Array], best: Array, chosen: Array
) -> None:
    """Merge a tile of scores into the lists `best` and `chosen`; ties go to the lower rank.

    The tile's `rows` index the lists, and the sorted CSR rows of the columns that are `excluded` from each.
    """
    indptr, indices = excluded
    last = best.shape[1] - 1
    for line in range(len(rows)):
        values, kept = best[rows[line]], chosen[rows[line]]
        own = indices[indptr[rows[line]] : indptr[rows[line] + 1]]
        for start in range(0, len(columns), RUN):
            run, worst, any_enters = scores[line, start : start + RUN], values[last], False
            for place in range(len(run)):
                any_enters |= run[place] >= worst
            if not any_enters:
                continue
            for place in range(len(run)):
                value, column = run[place], columns[start + place]
                if not _beats(value, column, values[last], kept[last], ranks):
                    continue
                found, slot = np.searchsorted(own, column), last
                if found < len(own) and own[found] == column:
                    continue
                while slot > 0 and _beats(value, column, values[slot - 1], kept[slot - 1], ranks):
                    values[slot], kept[slot] = values[slot - 1], kept[slot - 1]
                    slot -= 1
                values[slot], kept[slot] = value, column


@serial
def _beats(value: float, column: int, other_value: float, other: int, ranks: Array) -> bool:
    return value > other_value or (value == other_value and ranks[column] < ranks[other])
