"""Ranking metrics, per user. `ranked` holds item indices, best first, padded with -1."""

import numpy as np

from warmstart.arrays import Array, Sparse, row_numbers, row_sizes

ACCURACY = ("ndcg", "recall", "map", "mrr", "hit", "precision")


def ndcg(ranked: Array, truth: Sparse) -> Array:
    """Normalised discounted cumulative gain at the width of `ranked`. Every row of `truth` needs an item."""
    return _ndcg(find_hits(ranked, truth), row_sizes(truth))


def find_hits(ranked: Array, truth: Sparse) -> Array:
    """Whether each place of each list holds a right answer."""
    width = np.int64(truth.shape[1])
    wanted = row_numbers(truth) * width + truth.indices
    return np.isin(np.arange(len(ranked))[:, None] * width + ranked, wanted) & (ranked >= 0)


def accuracy(hits: Array, answers: Array, cutoff: int) -> dict[str, Array]:
    """Each of `ACCURACY` as trec_eval defines it, for lists that have `answers` right answers to find.

    `hits` may be narrower than the cut-off only where the catalogue is.
    """
    hits = hits[:, :cutoff]
    places = np.arange(1, hits.shape[1] + 1)
    found = hits.sum(axis=1)
    return {
        "ndcg": _ndcg(hits, answers),
        "recall": found / answers,
        "map": (hits * hits.cumsum(axis=1) / places).sum(axis=1) / answers,
        "mrr": (hits / places).max(axis=1),
        "hit": (found > 0).astype(np.float64),
        "precision": found / cutoff,
    }


def novelty(ranked: Array, popularity: Array, users: int) -> Array:
    """The mean self-information of each list in bits, smoothed so that an item that nobody has is finite."""
    bits = np.log2((users + 1) / (popularity.astype(np.float64) + 1))
    listed = ranked >= 0
    values: Array = (bits[ranked] * listed).sum(axis=1) / np.maximum(listed.sum(axis=1), 1)
    return values


def coverage(ranked: Array, items: int) -> float:
    """The share of the catalogue that is in some list."""
    return len(np.unique(ranked[ranked >= 0])) / items


def _ndcg(hits: Array, answers: Array) -> Array:
    discount = 1 / np.log2(np.arange(hits.shape[1]) + 2)
    values: Array = hits @ discount / np.cumsum(discount)[np.minimum(answers, len(discount)) - 1]
    return values


def cosines(predicted: Array, truth: Array) -> Array:
    """Row by row; 0 where either is zero."""
    first, second = predicted.astype(np.float64), truth.astype(np.float64)
    lengths = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    values: Array = np.vecdot(first, second) / np.where(lengths > 0, lengths, 1)
    return values


def spearman(predicted: Array, truth: Array) -> Array:
    """The correlation of the ranks of each row's coordinates; 0 where a row is constant."""
    from scipy.stats import rankdata

    middle = (truth.shape[1] + 1) / 2
    return cosines(rankdata(predicted, axis=1) - middle, rankdata(truth, axis=1) - middle)
