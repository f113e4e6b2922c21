"""How many columns the rows of binary CSR matrices share, without forming their whole product."""

import numpy as np

from warmstart.arrays import Array
from warmstart.kernels.compile import LANES, parallel, prange, serial


@serial
def count_overlaps(columns: Array, owner_indptr: Array, owners: Array, counts: Array, touched: Array) -> Array:
    """Add to `counts` how many of `columns` each row has, and return the rows that have any, as a part of `touched`."""
    size = 0
    for column in columns:
        for other in owners[owner_indptr[column] : owner_indptr[column + 1]]:
            if not counts[other]:
                touched[size] = other
                size += 1
            counts[other] += 1
    return touched[:size]


@serial
def keep_largest(candidates: Array, values: Array, columns: Array, kept: Array) -> None:
    """Fill the slots `columns` and `kept` with the candidates of the largest values; ties go to the earlier."""
    for slot, best in enumerate(np.argsort(-values, kind="mergesort")[: len(kept)]):
        columns[slot], kept[slot] = candidates[best], values[best]


@parallel
def strongest_overlaps(
    indptr: Array,
    indices: Array,
    owner_indptr: Array,
    owners: Array,
    own_scale: Array,
    other_scale: Array,
    shrink: float,
    count: int,
    with_self: bool,
) -> tuple[Array, Array]:
    """For each row a, the `count` rows b with the largest overlap / (own_scale[a] other_scale[b] + shrink).

    `owners` is the transposed matrix. Returns the rows and those values; an empty slot has the value zero.
    """
    rows = len(indptr) - 1
    columns, values = np.zeros((rows, count), np.int32), np.zeros((rows, count), np.float32)
    for lane in prange(LANES):
        counts, touched = np.zeros(rows, np.float32), np.empty(rows, np.int64)
        for row in range(lane, rows, LANES):
            others = count_overlaps(indices[indptr[row] : indptr[row + 1]], owner_indptr, owners, counts, touched)
            if not with_self:
                counts[row] = 0
            strengths = np.empty(len(others), np.float32)
            for place, other in enumerate(others):
                strengths[place] = counts[other] / (own_scale[row] * other_scale[other] + shrink)
                counts[other] = 0
            keep_largest(others, strengths, columns[row], values[row])
    return columns, values


@parallel
def pair_overlaps(
    left_indptr: Array, left: Array, right_indptr: Array, right: Array, left_rows: Array, right_rows: Array
) -> Array:
    """The overlap of each pair of sorted rows. The shorter is looked up in the longer, so a hub costs little."""
    result = np.zeros(len(left_rows), np.float32)
    for pair in prange(len(left_rows)):
        short = left[left_indptr[left_rows[pair]] : left_indptr[left_rows[pair] + 1]]
        long = right[right_indptr[right_rows[pair]] : right_indptr[right_rows[pair] + 1]]
        result[pair] = _shared(short, long) if len(short) <= len(long) else _shared(long, short)
    return result


@serial
def _shared(short: Array, long: Array) -> int:
    total = 0
    for column in short:
        place = np.searchsorted(long, column)
        total += place < len(long) and long[place] == column
    return total
