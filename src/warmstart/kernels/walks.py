"""These sparse products touch only the rows named, and only the latest `cap` entries of each.

A `lists` argument is an `Adjacency.arrays`. A `decay` is a pair of falling `bounds` and a table: an entry whose key is
under just b of the bounds has the factors of the table's row b, one for each channel.
"""

import numpy as np

from warmstart.arrays import Array
from warmstart.kernels.compile import index, serial

Arrays = tuple[Array, ...]


@serial
def scatter_add(lists: Arrays, width: int, rows: Array, weights: Array, cap: int, valued: int, decay: Arrays) -> Arrays:
    """Add each row's weights to its columns; the last `valued` weights are multiplied by the entry's first value.

    Return the columns reached, every column's slot, and the sums by slot. Slot 0 is for the columns not reached.
    """
    (starts, sizes, columns, keys, values), (bounds, table) = lists, decay
    slots = np.zeros(width, np.int32)
    reached = np.empty(min(width, cap * len(rows)) + 1, np.int32)
    count = 0
    # This loop avoids branches, since whether a column was reached cannot be predicted.
    for row in rows:
        end = starts[row] + sizes[row]
        for entry in range(end - min(sizes[row], cap), end):
            column = index(columns[index(entry)])
            is_new = slots[column] == 0
            reached[index(count)] = column
            count += is_new
            slots[column] += is_new * count
    channels = weights.shape[1]
    sums, now = np.zeros((count + 1, channels), np.float32), np.empty(channels, np.float32)
    for place, row in enumerate(rows):
        last, band, bound = starts[row] + sizes[row] - 1, 0, np.iinfo(np.int64).max
        for entry in range(last, last - min(sizes[row], cap), -1):
            if keys[index(entry)] < bound:
                while band < len(bounds) and keys[entry] < bounds[band]:
                    band += 1
                bound = bounds[band] if band < len(bounds) else np.iinfo(np.int64).min
                for channel in range(channels):
                    now[channel] = weights[place, channel] * table[band, channel]
            slot = index(slots[index(columns[index(entry)])])
            for channel in range(channels - valued):
                sums[slot, index(channel)] += now[index(channel)]
            for channel in range(channels - valued, channels):
                sums[slot, index(channel)] += now[index(channel)] * values[index(entry), 0]
    return reached[:count], slots, sums


@serial
def gather_means(lists: Arrays, rows: Array, slots: Array, sums: Array, cap: int) -> Array:
    """Average the sums of `scatter_add` over each row's columns, and return them as channels by rows."""
    starts, sizes, columns, _, _ = lists
    means, found = np.zeros((sums.shape[1], len(rows)), np.float32), np.empty(cap + 1, np.uint32)
    for place, row in enumerate(rows):
        end, taken, count = starts[row] + sizes[row], min(sizes[row], cap), 0
        for entry in range(end - taken, end):
            slot = slots[index(columns[index(entry)])]
            found[index(count)] = slot
            count += slot != 0
        for channel in range(sums.shape[1]):
            total = np.float32(0)
            for number in range(count):
                total += sums[found[number], channel]
            means[channel, place] = total / max(1, taken)
    return means


@serial
def transitions(
    by_item: Arrays, by_user: Arrays, width: int, items: Array, weights: Array, limits: Arrays, decay: Arrays
) -> Arrays:
    """Add each item's weights to the items that its users took just before and after it, as `scatter_add` does.

    `limits` has the cap, the user to skip and a session's span of keys; the factors by step, from the furthest back to
    the furthest on; and the factors for a step to another session.
    """
    (starts, sizes, users, keys, _), (own_starts, own_sizes, own_items, own_keys, _) = by_item, by_user
    (numbers, by_step, across), (bounds, table) = limits, decay
    cap, skipped, span = numbers
    reach, channels = len(by_step) // 2, weights.shape[1]
    slots, reached = np.zeros(width, np.int32), np.empty(min(width, len(items) * cap * len(by_step)), np.int32)
    sums, now, count = np.empty((len(reached) + 1, channels), np.float32), np.empty(channels, np.float32), 0
    sums[0] = 0
    for place, item in enumerate(items):
        last, band = starts[item] + sizes[item] - 1, 0
        for entry in range(last, last - min(sizes[item], cap), -1):
            if users[entry] == skipped:
                continue
            while band < len(bounds) and keys[entry] < bounds[band]:
                band += 1
            for channel in range(channels):
                now[channel] = weights[place, channel] * table[band, channel]
            start = own_starts[users[entry]]
            end = start + own_sizes[users[entry]]
            middle = start + np.searchsorted(own_keys[start:end], keys[entry])
            for other in range(max(start, middle - reach), min(end, middle + reach + 1)):
                column = own_items[other]
                if slots[column] == 0:
                    reached[count] = column
                    count += 1
                    slots[column] = count
                    for channel in range(channels):
                        sums[count, channel] = 0
                slot, step = index(slots[column]), index(other - middle + reach)
                apart = index(abs(own_keys[other] - keys[entry]) > span)
                for channel in range(channels):
                    sums[slot, channel] += now[channel] * by_step[step, channel] * across[apart, channel]
    return reached[:count], slots, sums[: count + 1]


@serial
def shared_items(by_item: Arrays, by_user: Arrays, width: int, items: Array, weights: Array, limits: Array) -> Array:
    """Add each item's weights to those that enough of its users have, times the share of them who do.

    `limits` has the caps on an item's users and on a user's items, the user to skip, and how many are enough.
    """
    (starts, sizes, users, _, _), (own_starts, own_sizes, own_items, _, _) = by_item, by_user
    most_users, most_items, skipped, enough = limits
    sums, counts = np.zeros((width, weights.shape[1]), np.float32), np.zeros(width, np.int32)
    for place, item in enumerate(items):
        end, taken = starts[item] + sizes[item], min(sizes[item], most_users)
        for is_counting in (True, False):
            for user in users[end - taken : end]:
                last = own_starts[user] + own_sizes[user]
                for column in own_items[last - min(own_sizes[user], most_items * (user != skipped)) : last]:
                    if is_counting:
                        counts[column] += 1
                        continue
                    if counts[column] >= enough and column != item:
                        for channel in range(weights.shape[1]):
                            sums[column, channel] += weights[place, channel] * counts[column] / (taken + 1)
                    counts[column] = 0
    return sums


@serial
def vector_sums(lists: Arrays, rows: Array, vectors: Array, weights: Array) -> Array:
    """Sum the weighted vectors of all of each row's columns. A column without a vector adds nothing."""
    starts, sizes, columns, _, _ = lists
    sums = np.zeros((len(rows), vectors.shape[1]), np.float32)
    for place, row in enumerate(rows):
        for column in columns[starts[row] : starts[row] + sizes[row]]:
            if column < len(vectors):
                for axis in range(vectors.shape[1]):
                    sums[place, axis] += weights[column] * vectors[column, axis]
    return sums


@serial
def folded_columns(
    lists: Arrays, rows: Array, fitted: Arrays, users: Array, weights: Array, limits: tuple[int, int, int]
) -> Array:
    """Return each row's fitted vector, or fold it in from the vectors of its latest users.

    `fitted` has the vectors, the rows' sizes and the eigenvalues. `limits` has the fitted size under which a row is
    always folded in, that under which it is if its size has changed, which is also the cap, and the SVD's smoothing.
    """
    (starts, sizes, columns, _, _), (vectors, fitted_sizes, eigenvalues) = lists, fitted
    rare, settled, smoothing = limits
    result = np.zeros((len(rows), vectors.shape[1]), np.float32)
    for place, row in enumerate(rows):
        before, own = fitted_sizes[row] if row < len(vectors) else 0, result[place]
        if before >= settled or (before >= rare and before == sizes[row]):
            for axis in range(len(own)):
                own[axis] = vectors[row, axis]
            continue
        end, taken = starts[row] + sizes[row], min(sizes[row], settled)
        for user in columns[end - taken : end]:
            for axis in range(len(own)):
                own[axis] += weights[user] * users[user, axis]
        scale = np.float32(sizes[row] / max(1, taken) / np.sqrt(sizes[row] + smoothing))
        for axis in range(len(own)):
            own[axis] *= scale / eigenvalues[axis]
    return result
