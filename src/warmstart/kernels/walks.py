"""Steps through a sparse graph that touch only the rows named, and only the first `cap` entries of each."""

import numpy as np

from warmstart.arrays import Array
from warmstart.kernels.compile import serial


@serial
def spread(
    indptr: Array, indices: Array, values: Array, width: int, rows: Array, weights: Array, cap: int, valued: int
) -> tuple[Array, Array, Array]:
    """Add each row's weights to its columns; the last `valued` weights are multiplied by the entry's value.

    Returns the columns reached, every column's slot, and the sums by slot. Slot 0 is for the columns not reached.
    """
    slots = np.zeros(width, np.int32)
    reached = np.empty(min(width, cap * len(rows)), np.int32)
    count = 0
    for row in rows:
        for column in indices[indptr[row] : indptr[row + 1]][:cap]:
            if not slots[column]:
                reached[count] = column
                count += 1
                slots[column] = count
    channels = weights.shape[1]
    sums = np.zeros((count + 1, channels), np.float32)
    for place in range(len(rows)):
        weight, start = weights[place], indptr[rows[place]]
        for entry in range(start, min(indptr[rows[place] + 1], start + cap)):
            total = sums[slots[indices[entry]]]
            for channel in range(channels - valued):
                total[channel] += weight[channel]
            for channel in range(channels - valued, channels):
                total[channel] += weight[channel] * values[entry]
    return reached[:count], slots, sums


@serial
def gather(indptr: Array, indices: Array, rows: Array, slots: Array, sums: Array, cap: int) -> Array:
    """Channels by rows: the mean, over a row's columns, of what `spread` left there."""
    means = np.zeros((sums.shape[1], len(rows)), np.float32)
    for place in range(len(rows)):
        start = indptr[rows[place]]
        columns = indices[start : min(indptr[rows[place] + 1], start + cap)]
        for column in columns:
            slot = slots[column]
            if slot:
                for channel in range(sums.shape[1]):
                    means[channel, place] += sums[slot, channel]
        for channel in range(sums.shape[1]):
            means[channel, place] /= max(1, len(columns))
    return means


@serial
def echoes(indptr: Array, users: Array, tie_indptr: Array, ties: Array, cap: int) -> Array:
    """For each user of each item's audience, the share of their friends who are in it too."""
    shares = np.zeros(len(users), np.float32)
    latest = np.full(len(tie_indptr) - 1, -1, np.int32)
    for item in range(len(indptr) - 1):
        for user in users[indptr[item] : indptr[item + 1]]:
            latest[user] = item
        for entry in range(indptr[item], indptr[item + 1]):
            friends = ties[tie_indptr[users[entry]] : tie_indptr[users[entry] + 1]][:cap]
            count = 0
            for friend in friends:
                count += latest[friend] == item
            shares[entry] = count / max(1, len(friends))
    return shares
