"""Negative sampling draws the columns that a row lacks."""

import numpy as np

from warmstart.arrays import Array
from warmstart.kernels.compile import CHUNKS, index, parallel, prange, serial

# Up to this many columns are quicker to scan with vector instructions than to bisect.
SCANNED = 64


@serial
def _fill_absent(result: Array, present: Array, width: int, uniform: Array) -> None:
    """Nothing is rejected and redrawn, so a nearly full row costs no more than another."""
    absent, size = width - len(present), len(present) + 1
    for slot in range(len(result)):
        result[slot] = 0
    # present[i] - i columns are absent before present[i]; count the present ones before the one we want.
    # The searches go in step and without branches, which would be mispredicted half the time.
    while size > SCANNED:
        half = size // 2
        for slot in range(len(result)):
            middle = result[slot] + half - 1
            result[slot] += half * (present[index(middle)] - middle <= int(uniform[slot] * absent))
        size -= half
    for slot in range(len(result)):
        wanted, first, before = int(uniform[slot] * absent), result[slot], 0
        for place in range(first, first + size - 1):
            before += present[index(place)] - place <= wanted
        result[slot] = wanted + first + before if absent else -1


@parallel
def absent_columns(indptr: Array, indices: Array, width: int, rows: Array, uniform: Array) -> Array:
    """Turn each number in [0, 1) into a column that its sorted CSR row lacks, uniformly. A full row gets -1."""
    result = np.empty(uniform.shape, np.int64)
    for case in prange(len(rows)):
        _fill_absent(result[case], indices[indptr[rows[case]] : indptr[rows[case] + 1]], width, uniform[case])
    return result


@parallel
def social_columns(
    indptr: Array, indices: Array, width: int, friend_indptr: Array, friends: Array, uniform: Array
) -> tuple[Array, Array]:
    """For each entry, draw one column that only its row's friends have, then columns that none of them has.

    Return those columns, -1 where there is none to draw, and how many friends have the first.
    """
    result, friend_counts = np.full(uniform.shape, -1, np.int64), np.zeros(len(uniform), np.float32)
    for chunk in prange(CHUNKS):
        counts, touched = np.zeros(width, np.int32), np.empty(width, np.int64)
        for row in range(chunk, len(indptr) - 1, CHUNKS):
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
                    friend_counts[entry] = counts[result[entry, 0]]
                _fill_absent(result[entry, 1:], present, width, uniform[entry, 1:])
            counts[present] = 0
    return result, friend_counts
