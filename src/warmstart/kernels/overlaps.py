"""These kernels count the columns that rows of binary CSR matrices share, without forming their whole product."""

import numpy as np

from warmstart.arrays import Array
from warmstart.kernels.compile import CHUNKS, index, parallel, prange, serial

LEADING_BITS = 12


@serial
def count_overlaps(columns: Array, owner_indptr: Array, owners: Array, counts: Array, touched: Array) -> Array:
    """Add to `counts` how many of `columns` each row has, and return the rows that have any, as a part of `touched`."""
    size = 0
    # The loop has no branch, since whether a row was met cannot be predicted. `touched` needs a spare slot.
    for column in columns:
        for entry in range(owner_indptr[column], owner_indptr[column + 1]):
            other = index(owners[index(entry)])
            touched[index(size)] = other
            size += counts[other] == 0
            counts[other] += 1
    return touched[:size]


@serial
def keep_largest(candidates: Array, values: Array, columns: Array, kept: Array) -> None:
    """Fill the slots `columns` and `kept` with the candidates of the largest values; ties go to the earlier.

    The values are single floats and not negative, so their leading bits order them, and a count of those finds the few
    that are worth sorting.
    """
    bits, counts = values.view(np.uint32), np.zeros(2**LEADING_BITS, np.int32)
    shift, top = np.uint32(31 - LEADING_BITS), np.uint32(0)
    for each in bits:
        counts[each >> shift] += 1
        top = max(top, each)
    level, above = np.int64(top >> shift), counts[top >> shift]
    while above < min(len(kept), len(values)):
        level -= 1
        above += counts[level]
    # A key is the value's bits and then its position counted down, so one sort of integers breaks the ties too.
    keys, size = np.empty(above + 1, np.int64), 0
    for place in range(len(bits)):
        keys[index(size)] = (np.int64(bits[place]) << 32) + (len(bits) - place)
        size += bits[place] >> shift >= level
    keys[:size].sort()
    for slot in range(min(len(kept), size)):
        best = len(bits) - (keys[size - 1 - slot] & 0xFFFFFFFF)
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
    """For each row a, find the `count` rows b with the largest overlap / (own_scale[a] other_scale[b] + shrink).

    `owners` is the transposed matrix. Return the rows and those values; an empty slot has the value zero.
    """
    rows = len(indptr) - 1
    columns, values = np.zeros((rows, count), np.int32), np.zeros((rows, count), np.float32)
    for chunk in prange(CHUNKS):
        counts, touched = np.zeros(rows, np.float32), np.empty(rows + 1, np.uint32)
        for row in range(chunk, rows, CHUNKS):
            others = count_overlaps(indices[indptr[row] : indptr[row + 1]], owner_indptr, owners, counts, touched)
            if not with_self:
                counts[row] = 0
            strengths = np.empty(len(others), np.float32)
            for place in range(len(others)):
                other = others[place]
                strengths[place] = counts[other] / (own_scale[row] * other_scale[other] + shrink)
                counts[other] = 0
            keep_largest(others, strengths, columns[row], values[row])
    return columns, values


@parallel
def pair_overlaps(
    left_indptr: Array, left: Array, right_indptr: Array, right: Array, left_rows: Array, right_rows: Array
) -> Array:
    """Count the overlap of each pair of sorted rows. The shorter is looked up in the longer, so a hub costs little."""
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


@serial
def ties_within(indptr: Array, users: Array, tie_indptr: Array, ties: Array, cap: int) -> Array:
    """Return two means over each row's users: whether they have a friend in the row, and how many.

    At most `cap` users of a row, evenly spaced, and as many ties of a user are read.
    """
    means, rows = np.zeros((len(indptr) - 1, 2), np.float32), np.full(len(tie_indptr) - 1, -1, np.int32)
    for row in range(len(means)):
        for entry in range(indptr[row], indptr[row + 1]):
            rows[index(users[entry])] = row
        size = indptr[row + 1] - indptr[row]
        for place in range(min(size, cap) * (size > 1)):
            user, count = users[indptr[row] + place * size // min(size, cap)], 0
            for tie in range(tie_indptr[user], min(tie_indptr[user + 1], tie_indptr[user] + cap)):
                count += rows[index(ties[index(tie)])] == row
            means[row, 0] += (count > 0) / min(size, cap)
            means[row, 1] += count / min(size, cap)
    return means
