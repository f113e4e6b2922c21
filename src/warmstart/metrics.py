"""Ranking metrics, per user. `ranked` holds item indices, best first, padded with -1."""

import numpy as np

from warmstart.arrays import Array, Sparse, row_numbers, row_sizes


def ndcg(ranked: Array, truth: Sparse) -> Array:
    """Normalised discounted cumulative gain at the width of `ranked`. Every row of `truth` needs an item."""
    discount = 1 / np.log2(np.arange(ranked.shape[1]) + 2)
    ideal = np.cumsum(discount)[np.minimum(row_sizes(truth), len(discount)) - 1]
    values: Array = _hits(ranked, truth) @ discount / ideal
    return values


def _hits(ranked: Array, truth: Sparse) -> Array:
    width = np.int64(truth.shape[1])
    wanted = row_numbers(truth) * width + truth.indices
    return np.isin(np.arange(len(ranked))[:, None] * width + ranked, wanted) & (ranked >= 0)
