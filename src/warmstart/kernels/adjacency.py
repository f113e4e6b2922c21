"""These kernels edit adjacency lists in place. Row r is `starts[r]` onwards, sorted by key, and has room to grow."""

import numpy as np

from warmstart.arrays import Array
from warmstart.kernels.compile import serial


@serial
def grouped(order: Array, rows: Array, starts: Array) -> Array:
    """Sort `order` by its entries' rows, by counting, and keep its order within each."""
    result, ends = np.empty(len(order), order.dtype), starts.copy()
    for entry in order:
        result[ends[rows[entry]]] = entry
        ends[rows[entry]] += 1
    return result


@serial
def find_entries(starts: Array, sizes: Array, columns: Array, rows: Array, wanted: Array) -> Array:
    """Return where each row holds its wanted column, or -1."""
    places = np.full(len(rows), -1, np.int64)
    for number, row in enumerate(rows):
        for entry in range(starts[row] + sizes[row] - 1, starts[row] - 1, -1):
            if columns[entry] == wanted[number]:
                places[number] = entry
                break
    return places


@serial
def remove_entries(
    starts: Array, sizes: Array, columns: Array, keys: Array, values: Array, rows: Array, unwanted: Array
) -> None:
    for number, row in enumerate(rows):
        last = place = starts[row] + sizes[row] - 1
        while place >= starts[row] and columns[place] != unwanted[number]:
            place -= 1
        if place >= starts[row]:
            for entry in range(place, last):
                columns[entry], keys[entry] = columns[entry + 1], keys[entry + 1]
                for axis in range(values.shape[1]):
                    values[entry, axis] = values[entry + 1, axis]
            columns[last], keys[last] = 0, 0
            sizes[row] -= 1


@serial
def insert_entries(
    starts: Array, sizes: Array, columns: Array, keys: Array, values: Array, rows: Array, new: tuple[Array, ...]
) -> None:
    """`new` has the entries' columns, keys and values."""
    new_columns, new_keys, new_values = new
    for number, row in enumerate(rows):
        entry = starts[row] + sizes[row]
        while entry > starts[row] and keys[entry - 1] > new_keys[number]:
            columns[entry], keys[entry] = columns[entry - 1], keys[entry - 1]
            for axis in range(values.shape[1]):
                values[entry, axis] = values[entry - 1, axis]
            entry -= 1
        columns[entry], keys[entry] = new_columns[number], new_keys[number]
        for axis in range(values.shape[1]):
            values[entry, axis] = new_values[number, axis]
        sizes[row] += 1


@serial
def paced_entries(
    starts: Array, sizes: Array, keys: Array, rows: Array, since: Array, paces: Array
) -> tuple[Array, Array]:
    """Return each row's entries from its key in `since` on, and their ranks within the row.

    Each of the `paces` is a count m and a span of keys. Of the entries that are the nth within that span, a share of
    (m / n) squared is kept, so a burst of any length leaves about 2m.
    """
    firsts, total = np.empty(len(rows), np.int64), 0
    for number, row in enumerate(rows):
        firsts[number] = np.searchsorted(keys[starts[row] : starts[row] + sizes[row]], since[number])
        total += sizes[row] - firsts[number]
    entries, ranks, count = np.empty(total, np.int64), np.empty(total, np.int32), 0
    for number, row in enumerate(rows):
        own = keys[starts[row] : starts[row] + sizes[row]]
        for rank in range(firsts[number], sizes[row]):
            share = 1.0
            for pace in range(len(paces)):
                share = min(
                    share, (paces[pace, 0] / (rank + 1 - np.searchsorted(own, own[rank] - paces[pace, 1]))) ** 2
                )
            # Multiples of the golden ratio are spread evenly, so they sample without a seed.
            if (rank + 1) * 0.6180339887498949 % 1 < share:
                entries[count], ranks[count] = starts[row] + rank, rank
                count += 1
    return entries[:count], ranks[:count]


@serial
def splice(
    keys: Array, items: Array, size: int, counts: Array, windows: Array, old: tuple[Array, ...], new: tuple[Array, ...]
) -> int:
    """Take the `old` events out of a stream and put the `new` in, and return its size.

    All three are sorted by key, then by item. `counts[item, w]` stays the item's count among the last `windows[w]`.
    """
    (old_keys, old_items), (new_keys, new_items) = old, new
    first = size
    for changed in (old_keys, new_keys):
        if len(changed):
            first = min(first, np.searchsorted(keys[:size], changed[0]))
    tail_keys, tail_items = keys[first:size].copy(), items[first:size].copy()
    end, gone, come = first, 0, 0
    for place in range(len(tail_keys) + 1):
        is_past = place == len(tail_keys)
        while come < len(new_keys) and (
            is_past or (new_keys[come], new_items[come]) < (tail_keys[place], tail_items[place])
        ):
            keys[end], items[end] = new_keys[come], new_items[come]
            end, come = end + 1, come + 1
        if is_past:
            break
        if gone < len(old_keys) and old_keys[gone] == tail_keys[place] and old_items[gone] == tail_items[place]:
            gone += 1
        else:
            keys[end], items[end] = tail_keys[place], tail_items[place]
            end += 1
    for number, window in enumerate(windows):
        before, after = max(0, size - window), max(0, end - window)
        for place in range(max(first, before), size):
            counts[tail_items[place - first], number] -= 1
        for place in range(before, min(first, after)):
            counts[items[place], number] -= 1
        for place in range(after, min(first, before)):
            counts[items[place], number] += 1
        for place in range(max(first, after), end):
            counts[items[place], number] += 1
    return end


@serial
def decayed_counts(counts: Array, items: Array, weights: Array) -> Array:
    """Compute `weights @ maximum(counts[items] - 1, 0).T`."""
    result = np.empty((len(weights), len(items)), np.float32)
    for place in range(len(items)):
        item = np.uint64(items[place])
        for life in range(len(weights)):
            total = np.float32(0)
            # The last window is the longest.
            for window in range(counts.shape[1] * (counts[item, counts.shape[1] - 1] > 1)):
                total += max(counts[item, window] - np.float32(1), np.float32(0)) * weights[life, window]
            result[life, place] = total
    return result
