"""Latent vectors as of now. Users are folded in from the fitted items, and young items from their present users."""

import numpy as np

from warmstart.arrays import Array, grown
from warmstart.kernels.walks import folded_columns
from warmstart.models.ranker.index.svd import SMOOTHING, TruncatedSVD, column_weights
from warmstart.models.ranker.vectors import inverse_roots
from warmstart.online.live.adjacency import Adjacency
from warmstart.online.live.state import LiveState
from warmstart.online.support import MIN_COOCCURRENCE, MIN_SUPPORT_HISTORY

SETTLED = 30
"""A column that had this many users in the fit keeps its vector. Any other is folded in from its latest so many."""


class _Columns:
    """The items, or the users as friends."""

    def __init__(self, vectors: Array, by_user: Adjacency, by_column: Adjacency, eigenvalues: Array) -> None:
        self._vectors, self._by_user, self._by_column, self._eigenvalues = vectors, by_user, by_column, eigenvalues
        self._fitted_sizes = by_column.sizes[: len(vectors)].copy()
        # The vector of a column that one user had would lead to that user's other items.
        self._weights = column_weights(self._fitted_sizes) * (self._fitted_sizes >= MIN_COOCCURRENCE)
        self.user_weights = np.zeros(0, np.float32)

    def fold_in(self, users: Array) -> Array:
        self.user_weights[users] = weights = inverse_roots(self._by_user.sizes[users])
        return np.asarray(self._by_user.vector_sums(users, self._vectors, self._weights) * weights[:, None])

    def vectors(self, columns: Array, users: Array) -> Array:
        if not len(self._vectors):
            return np.zeros((len(columns), users.shape[1]), np.float32)
        fitted = self._vectors, self._fitted_sizes, self._eigenvalues
        limits = MIN_SUPPORT_HISTORY, SETTLED, SMOOTHING
        return folded_columns(self._by_column.arrays, columns, fitted, users, self.user_weights, limits)


class LatentSpace:
    """Make it while the state is as it was when the SVD was taken."""

    def __init__(self, svd: TruncatedSVD, state: LiveState) -> None:
        self._items = _Columns(svd.items, state.likes.by_user, state.likes.by_item, svd.eigenvalues)
        self._friends = _Columns(svd.friends, state.ties, state.ties, svd.eigenvalues)
        self.users = np.zeros((0, len(svd.eigenvalues)), np.float32)
        self.resize(state.shape[0])
        self.fold_in(np.arange(state.shape[0], dtype=np.int32))

    def resize(self, users: int) -> None:
        self.users = grown(self.users, users)
        for columns in (self._items, self._friends):
            columns.user_weights = grown(columns.user_weights, users)

    def fold_in(self, users: Array) -> None:
        self.users[users] = self._items.fold_in(users) + self._friends.fold_in(users)

    def items(self, items: Array) -> Array:
        return self._items.vectors(items, self.users)

    def friends(self, users: Array) -> Array:
        """Naming a user as a friend adds this vector to a query's."""
        return self._friends.vectors(users, self.users)
