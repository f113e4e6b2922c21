"""These sparse products touch only the rows named, and only the first `cap` entries of each.

The loops avoid branches, since whether a column was reached cannot be predicted.
"""

import numpy as np

from warmstart.arrays import Array
from warmstart.kernels.compile import index, serial


@serial
def scatter_add(
    indptr: Array, indices: Array, values: Array, width: int, rows: Array, weights: Array, cap: int, valued: int
) -> tuple[Array, Array, Array]:
    """Add each row's weights to its columns; the last `valued` weights are multiplied by the entry's value.

    Return the columns reached, every column's slot, and the sums by slot. Slot 0 is for the columns not reached.
    """
    slots = np.zeros(width, np.int32)
    reached = np.empty(min(width, cap * len(rows)) + 1, np.int32)
    count = 0
    for row in rows:
        for entry in range(indptr[row], min(indptr[row + 1], indptr[row] + cap)):
            column = index(indices[index(entry)])
            is_new = slots[column] == 0
            reached[index(count)] = column
            count += is_new
            slots[column] += is_new * count
    channels = weights.shape[1]
    sums = np.zeros((count + 1, channels), np.float32)
    for place in range(len(rows)):
        start = indptr[rows[place]]
        for entry in range(start, min(indptr[rows[place] + 1], start + cap)):
            slot = index(slots[index(indices[index(entry)])])
            for channel in range(channels - valued):
                sums[slot, index(channel)] += weights[place, index(channel)]
            for channel in range(channels - valued, channels):
                sums[slot, index(channel)] += weights[place, index(channel)] * values[index(entry)]
    return reached[:count], slots, sums


@serial
def gather_means(indptr: Array, indices: Array, rows: Array, slots: Array, sums: Array, cap: int) -> Array:
    """Average the sums of `scatter_add` over each row's columns, and return them as channels by rows."""
    means, found = np.zeros((sums.shape[1], len(rows)), np.float32), np.empty(cap + 1, np.uint32)
    for place in range(len(rows)):
        start, count = indptr[rows[place]], 0
        end = min(indptr[rows[place] + 1], start + cap)
        for entry in range(start, end):
            slot = slots[index(indices[index(entry)])]
            found[index(count)] = slot
            count += slot != 0
        for channel in range(sums.shape[1]):
            total = np.float32(0)
            for number in range(count):
                total += sums[found[number], channel]
            means[channel, place] = total / max(1, end - start)
    return means


@serial
def friend_adoption_rates(indptr: Array, users: Array, tie_indptr: Array, ties: Array, cap: int) -> Array:
    """For each entry of an item-user matrix, return the share of the user's friends who have the item too."""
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
