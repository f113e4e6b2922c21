"""Degree-preserving shuffles, by swapping the ends of pairs of edges (Maslov and Sneppen, Science 2002)."""

import numpy as np

from warmstart.arrays import Array, Sparse, binary, from_pairs, row_numbers

# Each round offers every edge one swap.
ROUNDS = 20


def shuffle_graph(friends: Sparse, directed: bool, rng: np.random.Generator) -> Sparse:
    """Everyone names, and is named by, as many as before. Nobody befriends themselves, or anyone twice."""
    rows, columns = row_numbers(friends), friends.indices
    once = slice(None) if directed else rows < columns
    edges = _swap_ends(rows[once], columns[once], friends.shape[1], rng, mutual=not directed, loops=False)
    shuffled = from_pairs(*edges, friends.shape)
    return shuffled if directed else binary(shuffled + shuffled.T)


def shuffle_rows(matrix: Sparse, rng: np.random.Generator) -> Sparse:
    """Shuffle a bipartite graph, so that every row and every column keeps its number of entries."""
    edges = _swap_ends(row_numbers(matrix), matrix.indices, matrix.shape[1], rng, mutual=False, loops=True)
    return from_pairs(*edges, matrix.shape)


def _swap_ends(
    starts: Array, ends: Array, width: int, rng: np.random.Generator, *, mutual: bool, loops: bool
) -> tuple[Array, Array]:
    def keys(first: Array, second: Array) -> Array:
        if mutual:
            first, second = np.minimum(first, second), np.maximum(first, second)
        numbers: Array = first * width + second
        return numbers

    starts, ends = starts.astype(np.int64), ends.astype(np.int64)
    for _ in range(ROUNDS):
        if mutual:
            flipped = rng.random(len(starts)) < 0.5
            starts, ends = np.where(flipped, ends, starts), np.where(flipped, starts, ends)
        pairs = rng.permutation(len(starts))[: len(starts) // 2 * 2].reshape(2, -1)
        swapped = ends[pairs[::-1]]
        # A new edge may repeat neither an old one nor another new one.
        every = np.concatenate([keys(starts[pairs], swapped).ravel(), keys(starts, ends)])
        _, which, counts = np.unique(every, return_inverse=True, return_counts=True)
        fresh = counts[which[: pairs.size]].reshape(pairs.shape) == 1
        allowed = (fresh & (loops | (starts[pairs] != swapped))).all(axis=0)
        ends[pairs[:, allowed]] = swapped[:, allowed]
    return starts, ends
