"""From scores to a list."""

import numpy as np

from warmstart.arrays import NO_INDICES, Array, Sparse, row, row_sizes
from warmstart.models.similarity import ItemSimilarity

# The first places of a list are diversified, from a pool that is so many times as long.
MOST_DIVERSIFIED, POOL = 100, 5
STARTER_POOL = 20
# Each starter item that a user has multiplies what they are worth to a further one by this.
COVERED = 0.25


def top_n(scores: Array, eligible: Array, popularity: Array, n: int) -> Array:
    """The top `n` eligible items. Ties go to the more popular item, then to the ID that sorts first."""
    if not len(scores):
        return NO_INDICES
    # Most of a ranker's scores are one low value, on which a partition is slow.
    items = np.flatnonzero(eligible & (scores > scores.min()))
    if len(items) < n:
        items = np.flatnonzero(eligible)
    if n < len(items):
        values = scores[items]
        items = items[values >= np.partition(values, -n)[-n]]
    ranked: Array = items[np.lexsort((-popularity[items], -scores[items].astype(np.float64)))[:n]]
    return ranked


def pool_length(n: int, diversity: float) -> int:
    return max(n, POOL * min(n, MOST_DIVERSIFIED)) if diversity else n


def diversified(ranked: Array, similarity: ItemSimilarity, n: int, diversity: float) -> Array:
    """This is maximal marginal relevance. Relevance goes by rank, so that one setting suits every model's scores."""
    pool = ranked[: POOL * min(n, MOST_DIVERSIFIED)]
    cosines, nearest = similarity.cosines(pool), np.zeros(len(pool))
    # Nothing is known of an item without a profile, so it earns no credit for being different.
    cosines[:, cosines.diagonal() == 0] = 1
    relevance = 1 - np.arange(len(pool)) / max(1, len(pool))
    picks: list[int] = []
    for _ in range(min(n, MOST_DIVERSIFIED, len(pool))):
        gains = (1 - diversity) * relevance - diversity * nearest
        gains[picks] = -np.inf
        picks.append(int(gains.argmax()))
        nearest = np.maximum(nearest, cosines[picks[-1]])
    return np.concatenate([pool[picks], np.delete(ranked, picks)])[:n]


def starter_pool(trending: Array, eligible: Array, n: int) -> Array:
    """Items that nobody has are offered only while there are too few others."""
    is_held = eligible & (trending > 0)
    is_enough = np.count_nonzero(is_held) >= n
    return top_n(trending, is_held if is_enough else eligible, trending, STARTER_POOL * n if is_enough else n)


def starters(pool: Array, audiences: Sparse, trending: Array, n: int) -> tuple[Array, Array]:
    """Trending items, each chosen to reach the users whom the earlier ones miss; and how many each reaches."""
    worth, picks, gains = np.ones(audiences.shape[1], np.float32), list[int](), []
    scales = trending / np.maximum(1, row_sizes(audiences)).astype(np.float32)
    for _ in range(min(n, len(pool))):
        values = audiences @ worth * scales
        values[picks] = -1
        picks.append(int(values.argmax()))
        gains.append(values[picks[-1]])
        worth[row(audiences, picks[-1])] *= COVERED
    return pool[picks], np.array(gains, np.float32)
