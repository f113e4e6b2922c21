"""These kernels work on latent vectors, which are the rows of tables in bfloat16, padded to whole strips."""

import numpy as np

from warmstart.arrays import Array
from warmstart.kernels.compile import index, int64, serial
from warmstart.kernels.strips import LANES, add_product, add_scaled, filled, lane_sum, load, prefetch, store
from warmstart.kernels.walks import Arrays, aligned_zeros

AHEAD = 6
"""Rows are fetched from memory so many steps before they are needed."""
LOW_RANKS = (8, 32)
"""The leading components alone say which broad cluster an item belongs to."""
MAX_COMPARED_ITEMS = 32


@serial
def sum_vectors(
    sums: Array, rows: Array, lists: Arrays, vectors: Array, weights: Array, scales: Array, adds: bool
) -> None:
    """Set each of these rows to its scale times the weighted sum of its columns' vectors, or add that to it.

    `lists` has the starts, the sizes and the columns. A column without a vector adds nothing.
    """
    starts, sizes, columns = lists
    total, last = aligned_zeros(int64(1), sums.shape[1]), len(columns) - 1
    for row in rows:
        for entry in range(starts[row], starts[row] + sizes[row]):
            column, coming = index(columns[index(entry)]), columns[index(min(entry + AHEAD, last))]
            if column < len(vectors):
                for lane in range(0, sums.shape[1], LANES):
                    prefetch(vectors, coming, lane, LANES)
                    own = load(vectors, column, lane, LANES)
                    store(total, 0, lane, add_scaled(load(total, 0, lane, LANES), weights[column], own))
        for lane in range(0, sums.shape[1], LANES):
            before = load(sums, row, lane, LANES) if adds else filled(0)
            store(sums, row, lane, add_scaled(before, scales[row], load(total, 0, lane, LANES)))
            store(total, 0, lane, filled(0))


@serial
def folded_columns(lists: Arrays, rows: Array, fitted: Arrays, users: Arrays, cache: Arrays, limits: Array) -> Array:
    """Return each row's fitted vector, or fold it in from the vectors of its latest users.

    `fitted` has the vectors, the rows' sizes and the inverse eigenvalues, and `users` their vectors and weights.
    `cache` has the vectors that were folded in, and the version of each. `limits` has the fitted size under which a row
    is always folded in, that under which it is if its size has changed, the cap, the SVD's smoothing, and the version.
    """
    (starts, sizes, columns, _, _), (vectors, fitted_sizes, inverses) = lists, fitted
    (user_vectors, weights), (folded, versions) = users, cache
    rare, settled, cap, smoothing, version = limits[0], limits[1], limits[2], limits[3], limits[4]
    result = np.empty((len(rows), vectors.shape[1]), np.uint16)
    for place in range(len(rows)):
        row, coming = rows[place], rows[min(place + AHEAD, len(rows) - 1)]
        before = fitted_sizes[row] if row < len(vectors) else 0
        if before >= settled or (before >= rare and before == sizes[row]):
            for lane in range(0, vectors.shape[1], LANES):
                prefetch(vectors, coming, lane, LANES)
                store(result, place, lane, load(vectors, row, lane, LANES))
            continue
        is_stale, end, taken = versions[row] != version, starts[row] + sizes[row], min(sizes[row], cap)
        scale = sizes[row] / max(1, taken) / np.sqrt(sizes[row] + smoothing)
        for lane in range(0, vectors.shape[1], LANES):
            # Queries may fold a row in at the same time, so only its final values are ever written.
            if is_stale:
                total = filled(0)
                for entry in range(index(end - taken), index(end)):
                    user = index(columns[entry])
                    total = add_scaled(total, weights[user] * scale, load(user_vectors, user, lane, LANES))
                store(folded, row, lane, add_product(filled(0), total, load(inverses, 0, lane, LANES)))
            store(result, place, lane, load(folded, row, lane, LANES))
        versions[row] = version
    return result


@serial
def products(vectors: Array, directions: Array) -> Array:
    """Compute `directions @ vectors.T`."""
    result = np.empty((len(directions), len(vectors)), np.float32)
    for row in range(len(vectors)):
        for number in range(len(directions)):
            total = filled(0)
            for lane in range(0, vectors.shape[1], LANES):
                total = add_product(total, load(vectors, row, lane, LANES), load(directions, number, lane, LANES))
            result[number, row] = lane_sum(total)
    return result


@serial
def peak_products(vectors: Array, scales: Array, directions: Array) -> Array:
    """Return the largest size of each direction's scaled products."""
    values, peaks = products(vectors, directions), np.empty(len(directions), np.float32)
    for number in range(len(directions)):
        peak = np.float32(0)
        for row in range(len(vectors)):
            peak = max(peak, abs(values[number, row] * scales[row]))
        peaks[number] = peak
    return peaks


@serial
def _inverse_norm(vectors: Array, row: int) -> np.float32:
    total = filled(0)
    for lane in range(0, vectors.shape[1], LANES):
        strip = load(vectors, row, lane, LANES)
        total = add_product(total, strip, strip)
    return np.float32(np.float32(1) / (np.sqrt(lane_sum(total)) + np.float32(1e-9)))


@serial
def query_vectors(tables: Arrays, rows: Arrays, weights: Arrays, plain: Array, joint: Array) -> None:
    """Each of seven tables gives the weighted sum of some rows. These become the unit vectors of a `Neighbourhood`.

    The first three are in the plain space. In the last two, the rows count at unit length.
    """
    for number in range(len(tables)):
        vectors, named, own = tables[number], rows[number], weights[number]
        sums, line = (plain, number) if number < len(plain) else (joint, number - len(plain) + (number == 6))
        for place in range(len(own)):
            row, coming = int64(named[place]), named[min(place + AHEAD, len(own) - 1)]
            weight = own[place] * _inverse_norm(vectors, row) if number >= 5 else own[place]
            for lane in range(0, vectors.shape[1], LANES):
                prefetch(vectors, coming, lane, LANES)
                total = add_scaled(load(sums, line, lane, LANES), weight, load(vectors, row, lane, LANES))
                store(sums, line, lane, total)
    for axis in range(joint.shape[1]):
        joint[3, axis] = joint[0, axis] + joint[1, axis]
    for sums in (plain, joint):
        for line in range(len(sums)):
            square = np.float32(0)
            for axis in range(sums.shape[1]):
                square += sums[line, axis] * sums[line, axis]
            scale = np.float32(1 / (np.sqrt(square) + 1e-9))
            for axis in range(sums.shape[1]):
                sums[line, axis] *= scale


@serial
def latent_features(vectors: Arrays, directions: Arrays, history: Array, popularity: Array, peaks: Array) -> Array:
    """Return the features that `features/taste.py` names, by items. `vectors` and `directions` are in both spaces."""
    (plain, joint), (in_plain, in_joint) = vectors, directions
    compared = min(len(history), MAX_COMPARED_ITEMS)
    first, second = aligned_zeros(3 + compared, plain.shape[1]), aligned_zeros(int64(9), joint.shape[1])
    for line in range(len(first)):
        row = len(history) - compared + line - 3
        for lane in range(0, plain.shape[1], LANES):
            if line < 3:
                store(first, line, lane, load(in_plain, line, lane, LANES))
            else:
                own = load(history, row, lane, LANES)
                store(first, line, lane, add_scaled(filled(0), _inverse_norm(history, row), own))
    for line in range(len(second)):
        source, rank = (line, joint.shape[1]) if line < 5 else (3 + (line - 5) % 2, LOW_RANKS[(line - 5) // 2])
        for axis in range(min(rank, joint.shape[1])):
            second[line, axis] = in_joint[source, axis]
    of_plain, of_joint = products(plain, first), products(joint, second)
    features = np.empty((24, len(plain)), np.float32)
    for item in range(len(plain)):
        root, scale, joint_scale = np.sqrt(popularity[item]), _inverse_norm(plain, item), _inverse_norm(joint, item)
        for line in range(8):
            product = of_plain[line, item] if line < 3 else of_joint[line - 3, item]
            features[2 * line, item] = product * root
            features[2 * line + 1, item] = product * (scale if line < 3 else joint_scale)
        for line in range(2):
            features[16 + line, item] = of_joint[3 + line, item] * root / peaks[line]
        for line in range(4):
            features[18 + line, item] = of_joint[5 + line, item] * root
        nearest = np.float32(0)
        for line in range(3, len(first)):
            nearest = max(nearest, of_plain[line, item])
        features[22, item], features[23, item] = nearest * scale, 1 / (scale * root)
    return features
