"""Drawing what a row lacks."""

import numpy as np

from warmstart.arrays import Array
from warmstart.kernels.compile import LANES, parallel, prange, serial


@serial
def _absent_column(present: Array, width: int, uniform: float) -> int:
    """Nothing is rejected and redrawn, so a nearly full row costs no more than another."""
    absent = width - len(present)
    rank = int(uniform * absent)
    # present[i] - i columns are absent before present[i]; count the present ones before the one we want.
    low, high = 0, len(present)
    while low < high:
        middle = (low + high) // 2
        if present[middle] - middle <= rank:
            low = middle + 1
        else:
            high = middle
    return rank + low if absent else -1


@parallel
def absent_columns(indptr: Array, indices: Array, width: int, rows: Array, uniform: Array) -> Array:
    """Turn each number in [0, 1) into a column that its sorted CSR row lacks, uniformly; -1 for a full row."""
    result = np.empty(uniform.shape, np.int64)
    for case in prange(len(rows)):
        present = indices[indptr[rows[case]] : indptr[rows[case] + 1]]
        for slot in range(uniform.shape[1]):
            result[case, slot] = _absent_column(present, width, uniform[case, slot])
    return result


@parallel
def social_columns(
    indptr: Array, indices: Array, width: int, friend_indptr: Array, friends: Array, uniform: Array
) -> tuple[Array, Array]:
    """For each entry, draw one column that only its row's friends have, then columns that none of them has.

    Returns those columns, -1 where there is none to draw, and how many friends have the first.
    """
    result, holders = np.full(uniform.shape, -1, np.int64), np.zeros(len(uniform), np.float32)
    for lane in prange(LANES):
        counts, touched = np.zeros(width, np.int32), np.empty(width, np.int64)
        for row in range(lane, len(indptr) - 1, LANES):
            own = size = indptr[row + 1] - indptr[row]
            touched[:own] = indices[indptr[row] : indptr[row + 1]]
            counts[touched[:own]] = 1
            for friend in friends[friend_indptr[row] : friend_indptr[row + 1]]:
                for column in indices[indptr[friend] : indptr[friend + 1]]:
                    if not counts[column]:
                        touched[size] = column
                        size += 1
                    counts[column] += 1
            present = np.sort(touched[:size])
            for entry in range(indptr[row], indptr[row + 1]):
                if size > own:
                    result[entry, 0] = touched[own + int(uniform[entry, 0] * (size - own))]
                    holders[entry] = counts[result[entry, 0]]
                for slot in range(1, uniform.shape[1]):
                    result[entry, slot] = _absent_column(present, width, uniform[entry, slot])
            counts[present] = 0
    return result, holders
