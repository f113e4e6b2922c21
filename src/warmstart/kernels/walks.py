"""These sparse products touch only the rows named, and only the latest `cap` entries of each.

A `lists` argument is an `Adjacency.arrays`. A `decay` is a pair of falling `bounds` and a table: an entry whose key is
under just b of the bounds has the factors of the table's row b, one for each channel. Without bounds nothing decays.
"""

import numpy as np

from warmstart.arrays import Array
from warmstart.kernels.compile import index, int64, serial
from warmstart.kernels.strips import LANES, add_product, add_scaled, filled, load, prefetch_value, store

Arrays = tuple[Array, ...]
VISITS_AHEAD = 8


@serial
def aligned_zeros(rows: int, columns: int) -> Array:
    """The columns are padded to whole strips, each of which lies in one cache line."""
    width = -(-columns // LANES) * LANES
    flat = np.empty(rows * width + LANES, np.float32)
    for place in range(len(flat)):
        flat[place] = 0
    start = -(int64(flat.ctypes.data) // 4) % LANES
    return flat[start : start + rows * width].reshape((rows, width))


@serial
def spans(lists: Arrays, rows: Array, cap: int) -> Array:
    """Return where each row's latest entries start and end, and start to fetch them all, which hides the wait."""
    starts, sizes, columns, _, _ = lists
    found = np.empty((len(rows), 2), np.uint64)
    for place in range(len(rows)):
        size = sizes[index(rows[place])]
        end = starts[index(rows[place])] + size
        found[place, 0], found[place, 1] = end - min(size, cap), end
    for place in range(len(rows)):
        for entry in range(int64(found[place, 0]), int64(found[place, 1]) + LANES - 1, LANES):
            prefetch_value(columns, entry)
    return found


@serial
def scatter_sum(lists: Arrays, sums: Array, rows: Array, weights: Array, cap: int) -> Array:
    """Add each row's positive weight to its columns in `sums`, which starts as zeros, and return those columns."""
    columns, found = lists[2], spans(lists, rows, cap)
    reached, count = np.empty(min(len(sums), cap * len(rows)) + 1, np.int32), 0
    for place in range(len(rows)):
        weight = weights[place]
        for entry in range(found[place, 0], found[place, 1]):
            column = index(columns[entry])
            reached[index(count)] = column
            count += sums[column] == 0
            sums[column] += weight
    return reached[:count]


@serial
def scatter_add(
    lists: Arrays, slots: Array, rows: Array, weights: Array, cap: int, valued: tuple[int, int], decay: Arrays
) -> Arrays:
    """Add each row's weights to its columns. Those in the range `valued` are multiplied by the entry's first value.

    The weights and the decay's table are padded to whole strips. `slots` has a zero for each column, and gets the slots
    of those reached. Return those columns, and the sums by slot. Slot 0 is for the columns not reached.
    """
    (_, _, columns, keys, values), (bounds, table), found = lists, decay, spans(lists, rows, cap)
    reached = np.empty(min(len(slots), cap * len(rows)) + 1, np.int32)
    count, channels = int64(0), weights.shape[1]
    # This loop avoids branches, since whether a column was reached cannot be predicted.
    for place in range(len(rows)):
        for entry in range(found[place, 0], found[place, 1]):
            column = index(columns[entry])
            slot = slots[column]
            reached[index(count)] = column
            count += slot == 0
            slots[column] = slot | count & (int64(slot) - 1) >> 63
    sums, is_valued = aligned_zeros(count + 1, channels), aligned_zeros(int64(1), channels)
    for channel in range(valued[0], valued[1]):
        is_valued[0, channel] = 1
    for place in range(len(rows)):
        first, end, band = int64(found[place, 0]), int64(found[place, 1]), 0
        while end > first:
            while band < len(bounds) and keys[end - 1] < bounds[band]:
                band += 1
            start = end - 1 if band < len(bounds) else first
            while start > first and keys[start - 1] >= bounds[band]:
                start -= 1
            for lane in range(0, channels, LANES):
                own = load(weights, place, lane, LANES)
                if len(bounds):
                    own = add_product(filled(0), own, load(table, band, lane, LANES))
                by_value = add_product(filled(0), own, load(is_valued, 0, lane, LANES))
                plain = add_scaled(own, -1, by_value)
                for entry in range(index(start), index(end)):
                    slot = slots[index(columns[entry])]
                    added = add_scaled(plain, values[entry, 0], by_value) if valued[0] < valued[1] else plain
                    store(sums, slot, lane, add_scaled(added, 1, load(sums, slot, lane, LANES)))
            end = start
    return reached[:count], sums


@serial
def release(slots: Array, columns: Array) -> None:
    for column in columns:
        slots[index(column)] = 0


@serial
def gather_means(lists: Arrays, rows: Array, slots: Array, sums: Array, cap: int) -> Array:
    """Average the padded sums of `scatter_add` over each row's columns, and return them as rows by channels."""
    columns, found, means = lists[2], spans(lists, rows, cap), aligned_zeros(len(rows), sums.shape[1])
    for lane in range(0, sums.shape[1], LANES):
        for place in range(len(rows)):
            total = filled(0)
            for entry in range(found[place, 0], found[place, 1]):
                total = add_scaled(total, 1, load(sums, slots[index(columns[entry])], lane, LANES))
            store(means, place, lane, add_scaled(filled(0), 1 / max(1, found[place, 1] - found[place, 0]), total))
    return means


@serial
def transitions(
    by_item: Arrays, by_user: Arrays, slots: Array, items: Array, weights: Array, limits: Arrays, decay: Arrays
) -> Arrays:
    """Add each item's weights to the items that its users took just before and after it, as `scatter_add` does.

    `limits` has the cap, the user to skip and a session's span of keys; the factors by step, from the furthest back to
    the furthest on; and the factors for a step to another session. All channels are in one strip.
    """
    (_, _, users, keys, _), (own_starts, own_sizes, own_items, own_keys, _) = by_item, by_user
    (numbers, by_step, across), (bounds, table) = limits, decay
    cap, skipped, span = numbers
    reach, found = len(by_step) // 2, spans(by_item, items, cap)
    # Each visit's row is fetched well before it is searched.
    visits, total = np.empty((len(items) * cap, 4), np.int64), 0
    for place in range(len(items)):
        for entry in range(int64(found[place, 1]) - 1, int64(found[place, 0]) - 1, -1):
            start, size = own_starts[users[entry]], own_sizes[users[entry]]
            visits[total, 0], visits[total, 1], visits[total, 2], visits[total, 3] = place, entry, start, start + size
            total += users[entry] != skipped
    reached, count = np.empty(min(len(slots), total * len(by_step)), np.int32), 0
    sums = np.empty((len(reached) + 1, LANES), np.float32)
    store(sums, 0, 0, filled(0))
    for visit in range(total):
        start, end = visits[min(visit + VISITS_AHEAD, total - 1), 2], visits[min(visit + VISITS_AHEAD, total - 1), 3]
        for entry in range(max(start, end - 4 * LANES), end, LANES // 2):
            prefetch_value(own_keys, entry)
            prefetch_value(own_items, entry)
        place, key, start, end, band = visits[visit, 0], keys[visits[visit, 1]], visits[visit, 2], visits[visit, 3], 0
        for bound in bounds:
            band += key < bound
        now = load(weights, place, 0, LANES)
        if len(bounds):
            now = add_product(filled(0), now, load(table, band, 0, LANES))
        middle, size = start, end - start
        while size > 1:
            middle += size // 2 * (own_keys[index(middle + size // 2 - 1)] < key)
            size -= size // 2
        for other in range(max(start, middle - reach), min(end, middle + reach + 1)):
            column = index(own_items[index(other)])
            if slots[column] == 0:
                reached[count], slots[column] = column, count + 1
                count += 1
                store(sums, count, 0, filled(0))
            apart = load(across, int64(abs(own_keys[index(other)] - key) > span), 0, LANES)
            factors = add_product(filled(0), load(by_step, other - middle + reach, 0, LANES), apart)
            store(sums, slots[column], 0, add_product(load(sums, slots[column], 0, LANES), now, factors))
    return reached[:count], sums[: count + 1]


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
