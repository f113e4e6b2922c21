"""Calibrating new items' scores to the level that a fit would give them.

A folded-in item inherits the popularity of what its users have, and an encoded one has a scale of its own. Either would
crowd the lists. So trained items with about as many users are folded in too, for reference, and for each query the map
that takes their folded-in scores to their real ones is applied to the new items.
"""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from warmstart.arrays import Array, row_sizes
from warmstart.data.batch import QueryBatch
from warmstart.data.splits import sample_rows
from warmstart.models.new_items import NewItems, NewItemScorer

REFERENCE_ITEMS = 64
# Where a query gives all the reference items one score, new items must still differ among themselves.
LEAST_SCALE = 0.1


def calibrated(new: NewItems, fold_in: Callable[[NewItems], NewItemScorer]) -> NewItemScorer:
    """Items whose audiences are within about a factor of two share their references, and keep their order."""
    data, count = new.data, new.audiences.shape[0]
    sizes = 2 ** np.round(np.log2(row_sizes(new.evidence))).astype(np.int64)
    warm, by_item = np.flatnonzero(data.popularity), data.audiences
    groups, audiences = [], [new.audiences]
    for size in np.unique(sizes).tolist():
        rng = np.random.default_rng(size)
        references = warm[
            np.lexsort((rng.random(len(warm)), np.abs(np.log(data.popularity[warm] / size))))[:REFERENCE_ITEMS]
        ]
        groups.append((np.flatnonzero(sizes == size), references))
        audiences.append(sample_rows(by_item[references], np.full(len(references), size), rng))
    raw = fold_in(NewItems(data, sp.vstack(audiences, format="csr")))

    def score(queries: QueryBatch) -> tuple[Array, Array]:
        trained, folded = raw(queries)
        scores = np.empty((len(queries), count))
        for (members, references), as_if_new in zip(
            groups, np.split(folded[:, count:], len(groups), axis=1), strict=True
        ):
            (level, spread), (raw_level, raw_spread) = _moments(trained[:, references]), _moments(as_if_new)
            scale = np.divide(spread, raw_spread, out=np.ones_like(spread), where=raw_spread > 0).clip(LEAST_SCALE, 1)
            scores[:, members] = level + scale * (folded[:, members] - raw_level)
        return trained, scores

    return score


def _moments(scores: Array) -> tuple[Array, Array]:
    # Contiguous rows are summed in the same order whatever the size of the batch.
    rows = np.ascontiguousarray(scores, np.float64)
    return rows.mean(axis=1, keepdims=True), rows.std(axis=1, keepdims=True)
