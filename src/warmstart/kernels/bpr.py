"""Sparse Adagrad on the BPR loss updates only the rows that a step touches.

Users and items are each partitioned. In every round, each thread takes a block that shares no row with another's
(DSGD; Gemulla et al., KDD 2011). A step takes a few of one user's items, and these positives share their
negatives: each row is read and written once, and each of their pairings costs one division.
"""

from typing import NamedTuple

import numpy as np

from warmstart.arrays import Array
from warmstart.kernels.compile import index, parallel, prange, serial
from warmstart.kernels.strips import LANES, add_product, add_scaled, filled, lane_sum, load, prefetch, store

POSITIVES_PER_STEP = 16
LONG_SQUARE = np.float32(4)
"""A vector with a larger squared norm than this slows the steps of those that it meets."""
_MULTIPLIER, _INCREMENT, _HALF = index(6364136223846793005), index(1442695040888963407), index(32)
_ZERO, _MAX_SCORE = np.float32(0), np.float32(40)


class BPRTables(NamedTuple):
    users: Array
    items: Array
    """These two are padded with zeros to whole strips."""
    biases: Array
    user_squares: Array
    """Adagrad keeps one sum for each row, of the loss's squared gradients at its scores. The sums start at one."""
    item_squares: Array


class BPRSettings(NamedTuple):
    rate: float
    l2: float
    negatives: int


@parallel
def train_epoch(
    indptr: Array, indices: Array, users: Array, items: Array, seeds: Array, tables: BPRTables, settings: BPRSettings
) -> None:
    """`users` and `items` are shuffled, and negatives are drawn from the latter. `seeds` is rounds by partitions."""
    parts = len(seeds)
    part_of, last_user = np.empty(len(tables.items), np.uint8), np.full(len(tables.items), -1, np.int32)
    for place in range(len(items)):
        part_of[items[place]] = place % parts
    # A parallel loop cannot take a tuple of arrays.
    p, q, b, p_squares, q_squares = tables
    for shift in range(parts):
        for part in prange(parts):
            pool, own = (
                items[(np.int64(part) + shift) % parts :: parts].copy(),
                BPRTables(p, q, b, p_squares, q_squares),
            )
            _train_block(
                indptr, indices, users[part::parts], pool, part_of, last_user, seeds[shift, part], own, settings
            )


@serial
def _train_block(
    indptr: Array,
    indices: Array,
    users: Array,
    pool: Array,
    part_of: Array,
    last_user: Array,
    state: np.uint64,
    tables: BPRTables,
    settings: BPRSettings,
) -> None:
    own, rows = np.empty(len(pool) + 1, np.uint32), np.empty(POSITIVES_PER_STEP + settings.negatives, np.uint32)
    scratch = np.empty((3, len(rows)), np.float32)
    for user in users:
        count = 0
        for entry in range(indptr[user], indptr[user + 1]):
            own[index(count)] = indices[index(entry)]
            count += part_of[index(indices[index(entry)])] == part_of[pool[0]]
        for item in own[:count]:
            last_user[item] = user
        for start in range(0, count, POSITIVES_PER_STEP):
            size = positives = min(POSITIVES_PER_STEP, count - start)
            for place in range(positives):
                rows[place] = own[start + place]
            for _ in range(settings.negatives):
                state = state * _MULTIPLIER + _INCREMENT
                rows[index(size)] = pool[((state >> _HALF) * index(len(pool))) >> _HALF]
                size += last_user[rows[index(size)]] != user
            if size > positives:
                train_step(user, rows[:size], positives, tables, settings, scratch)


@serial
def train_step(user: int, rows: Array, positives: int, tables: BPRTables, settings: BPRSettings, work: Array) -> None:
    """The first `positives` items in `rows` are the user's, and the rest are their negatives."""
    users, items, odds, errors = tables.users, tables.items, work[0], work[1]
    width, size, rate, l2 = users.shape[1], len(rows), np.float32(settings.rate), np.float32(2 * settings.l2)
    for place in range(size):
        for lane in range(0, width, LANES):
            prefetch(items, rows[place], lane, LANES)
    of_user = of_items = filled(0)
    for lane in range(0, width, LANES):
        of_user = add_product(of_user, load(users, user, lane, LANES), load(users, user, lane, LANES))
    for place in range(size):
        products = filled(0)
        for lane in range(0, width, LANES):
            item = load(items, rows[place], lane, LANES)
            products, of_items = (
                add_product(products, load(users, user, lane, LANES), item),
                add_product(of_items, item, item),
            )
        score = tables.biases[rows[place]] + lane_sum(products)
        odds[place], errors[place] = np.exp(min(max(score, -_MAX_SCORE), _MAX_SCORE)), 0
    share = np.float32(1 / (size - positives))
    for place in range(positives):
        total, mine = _ZERO, odds[place]
        for other in range(index(positives), index(size)):
            error = share * odds[other] / (odds[other] + mine)
            errors[other] -= error
            total += error
        errors[place] = total
    # As under Adam, the penalty on items is shared between a pair's item and its negatives.
    positive_decay = l2 / np.float32(1 + settings.negatives)
    negative_decay = (l2 - positive_decay) * np.float32(positives) * share
    squares, kept, moves = _ZERO, odds, work[2]
    # A gradient is an error times the other side's vector, so long vectors would otherwise lengthen each other.
    user_scale = max(np.float32(1), lane_sum(of_user) / LONG_SQUARE)
    item_scale = max(np.float32(1), lane_sum(of_items) / (np.float32(size) * LONG_SQUARE))
    for place in range(size):
        row, error = rows[place], errors[place]
        tables.item_squares[row] += error * error * user_scale
        step = rate / np.sqrt(tables.item_squares[row])
        kept[place], moves[place] = 1 - step * (positive_decay if place < positives else negative_decay), step * error
        tables.biases[row] += step * error
        squares += error * error
    tables.user_squares[user] += squares * item_scale
    step = rate / np.sqrt(tables.user_squares[user])
    for lane in range(0, width, LANES):
        vector = load(users, user, lane, LANES)
        gradient = add_scaled(filled(0), -l2 * np.float32(positives), vector)
        for place in range(size):
            item = load(items, rows[place], lane, LANES)
            gradient = add_scaled(gradient, errors[place], item)
            store(items, rows[place], lane, add_scaled(add_scaled(filled(0), kept[place], item), moves[place], vector))
        store(users, user, lane, add_scaled(vector, step, gradient))


@serial
def update_mean(mean: Array, latest: Array, kept: float) -> float:
    """Update a moving average, and return its squared norm, which reveals a divergence."""
    share, squares = np.float32(1 - kept), _ZERO
    for place in range(len(mean)):
        mean[place] += share * (latest[place] - mean[place])
        squares += mean[place] * mean[place]
    return float(squares)
