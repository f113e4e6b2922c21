from dataclasses import fields, replace
from typing import Any

import numpy as np

from warmstart.arrays import NO_INDICES, Array, zeroed
from warmstart.models.ranker.index.feature_index import FeatureIndex
from warmstart.models.ranker.index.svd import TruncatedSVD
from warmstart.models.ranker.sparse import OrderedCSR


def erase(index: FeatureIndex, users: Array, items: Array) -> FeatureIndex:
    """Return the index without these users, and without the `items` that only they had."""
    ties, ease_rows = _drop_entries(index.users.ties, users, users), index.ease_rows[items]
    return replace(
        index,
        users=replace(_zero_rows(index.users, users), sampling_order=index.users.sampling_order, ties=ties),
        items=replace(
            _zero_rows(index.items, items),
            user_items=_drop_entries(index.items.user_items, users, NO_INDICES),
            item_users=_drop_entries(index.items.item_users, NO_INDICES, users),
        ),
        ease=zeroed(zeroed(index.ease, ease_rows).T, ease_rows).T,
    )


def _zero_rows(part: Any, rows: Array) -> Any:
    """Zero these rows of every dense array in a part, so that a field which is added later is erased too."""
    if isinstance(part, np.ndarray):
        return zeroed(part, rows)
    if isinstance(part, OrderedCSR):
        return part
    names = ["users"] if isinstance(part, TruncatedSVD) else [field.name for field in fields(part)]
    return replace(part, **{name: _zero_rows(getattr(part, name), rows) for name in names})


def _drop_entries(matrix: OrderedCSR, rows: Array, columns: Array) -> OrderedCSR:
    owners = np.repeat(np.arange(len(matrix.indptr) - 1), np.diff(matrix.indptr))
    kept = ~(np.isin(owners, rows) | np.isin(matrix.indices, columns))
    indptr = np.append(0, np.cumsum(kept))[matrix.indptr].astype(np.int32)
    values = matrix.values[kept] if len(matrix.values) else matrix.values
    return OrderedCSR(indptr, matrix.indices[kept], values, matrix.width)
