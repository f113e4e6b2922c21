"""These graphs are derived from the training data."""

import numpy as np
import scipy.sparse as sp

from warmstart.arrays import Array, Sparse, from_slots, normalise_symmetrically, row_numbers
from warmstart.kernels.overlaps import pair_overlaps, strongest_overlaps


def user_item_graph(interactions: Sparse, friends: Sparse | None = None) -> Sparse:
    """Return the symmetrically normalised adjacency of the users and then the items, without self-loops."""
    return normalise_symmetrically(sp.block_array([[friends, interactions], [interactions.T, None]], format="csr"))


def nearest_rows(
    matrix: Sparse, count: int, own_scale: Array, other_scale: Array, *, shrink: float = 0.0, with_self: bool = False
) -> Sparse:
    """Row a holds the `count` largest of overlap(a, b) / (own_scale[a] other_scale[b] + shrink)."""
    owners, rows = matrix.T.tocsr(), matrix.shape[0]
    scales = own_scale.astype(np.float32), other_scale.astype(np.float32)
    parts = matrix.indptr, matrix.indices, owners.indptr, owners.indices
    return from_slots(*strongest_overlaps(*parts, *scales, float(shrink), min(count, rows), with_self), rows)


def masked_product(left: Sparse, right: Sparse, mask: Sparse) -> Sparse:
    """Compute `(left @ right) * mask` for binary matrices, only where the mask has entries."""
    left, right, mask = left.tocsr().sorted_indices(), right.T.tocsr().sorted_indices(), mask.tocsr()
    values = pair_overlaps(left.indptr, left.indices, right.indptr, right.indices, row_numbers(mask), mask.indices)
    return sp.csr_array((values, mask.indices, mask.indptr), shape=mask.shape)
