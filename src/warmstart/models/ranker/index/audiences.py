"""What kind of people have each item, as of the fit."""

import numpy as np

from warmstart.arrays import Array, Sparse, row_means, row_sizes
from warmstart.kernels.overlaps import ties_within

TRAITS = "activity", "degree", "mainstream", "sociality", "density", "lightness"
OF_HISTORY = 4
"""So many of the first traits also describe a history."""
MAX_READ = 300


def audience_traits(interactions: Sparse, audiences: Sparse, ties: Sparse) -> Array:
    """Return a row of `TRAITS` for each item. One that nobody has gets the mean row, which also comes last.

    They are the users' mean log activity and degree, the mean log popularity of their items, the share of them with a
    friend among them, the density of those ties, and their mean inverse activity.
    """
    activity, popularity = (row_sizes(each).astype(np.float32) for each in (interactions, audiences))
    mainstream = row_means(interactions, np.log1p(popularity)[:, None])
    degree = row_sizes(ties).astype(np.float32)
    means = row_means(
        audiences, np.column_stack([np.log1p(activity), np.log1p(degree), mainstream, 1 / (1 + activity)])
    )
    shares, counts = ties_within(audiences.indptr, audiences.indices, ties.indptr, ties.indices, MAX_READ).T
    shrunk = popularity / (popularity + 1)
    traits = np.column_stack([means[:, :3], shares * shrunk, counts * shrunk / (popularity + 1), means[:, 3]])
    usual = np.average(traits, axis=0, weights=popularity)
    return np.vstack([np.where(popularity[:, None] > 0, traits, usual), usual]).astype(np.float32)
