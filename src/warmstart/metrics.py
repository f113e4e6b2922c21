"""Ranking metrics, per user. `ranked` holds item indices, best first, padded with -1."""

import numpy as np

from warmstart.arrays import Array, Sparse, row_numbers, row_sizes

ACCURACY = ("ndcg", "recall", "map", "mrr", "hit", "precision")


def ndcg(ranked: Array, relevant: Sparse) -> Array:
    """Return NDCG, cut off at the width of `ranked`. Every row of `relevant` needs an item."""
    return _ndcg(find_hits(ranked, relevant), row_sizes(relevant))


def find_hits(ranked: Array, relevant: Sparse) -> Array:
    """Return whether each rank of each list holds a relevant item."""
    width = np.int64(relevant.shape[1])
    wanted = row_numbers(relevant) * width + relevant.indices
    return np.isin(np.arange(len(ranked))[:, None] * width + ranked, wanted) & (ranked >= 0)


def accuracy(hits: Array, totals: Array, cutoff: int) -> dict[str, Array]:
    """Return each of `ACCURACY` as trec_eval defines it. `totals` holds each query's number of relevant items.

    `hits` may be narrower than the cut-off only where the catalogue is.
    """
    hits = hits[:, :cutoff]
    ranks = np.arange(1, hits.shape[1] + 1)
    found = hits.sum(axis=1)
    return {
        "ndcg": _ndcg(hits, totals),
        "recall": found / totals,
        "map": (hits * hits.cumsum(axis=1) / ranks).sum(axis=1) / totals,
        "mrr": (hits / ranks).max(axis=1),
        "hit": (found > 0).astype(np.float64),
        "precision": found / cutoff,
    }


def novelty(ranked: Array, popularity: Array, users: int) -> Array:
    """Return each list's mean self-information, log2((users + 1) / (popularity + 1)), in bits."""
    bits = np.log2((users + 1) / (popularity.astype(np.float64) + 1))
    listed = ranked >= 0
    values: Array = (bits[ranked] * listed).sum(axis=1) / np.maximum(listed.sum(axis=1), 1)
    return values


def coverage(ranked: Array, items: int) -> float:
    """Return the share of the catalogue that is in some list."""
    return len(np.unique(ranked[ranked >= 0])) / items


def _ndcg(hits: Array, totals: Array) -> Array:
    discount = 1 / np.log2(np.arange(hits.shape[1]) + 2)
    values: Array = hits @ discount / np.cumsum(discount)[np.minimum(totals, len(discount)) - 1]
    return values


def cosines(predicted: Array, truth: Array) -> Array:
    """Return the cosine of each pair of rows, or 0 where either row is zero."""
    first, second = predicted.astype(np.float64), truth.astype(np.float64)
    lengths = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    values: Array = np.vecdot(first, second) / np.where(lengths > 0, lengths, 1)
    return values


def spearman(predicted: Array, truth: Array) -> Array:
    """Return the correlation of the ranks of each row's coordinates, or 0 where a row is constant."""
    from scipy.stats import rankdata

    middle = (truth.shape[1] + 1) / 2
    return cosines(rankdata(predicted, axis=1) - middle, rankdata(truth, axis=1) - middle)
