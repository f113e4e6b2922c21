"""Latent vectors as of now. Users are folded in from the fitted items, and young items from their present users."""

import numpy as np

from warmstart.arrays import Array, grown
from warmstart.kernels.latent import folded_columns
from warmstart.models.ranker.index.svd import SMOOTHING, Operator, TruncatedSVD, column_weights
from warmstart.models.ranker.vectors import inverse_roots
from warmstart.online.live.adjacency import Adjacency
from warmstart.online.live.state import LiveState
from warmstart.online.support import MIN_COOCCURRENCE, MIN_SUPPORT_HISTORY

SETTLED = 30
"""A column that had this many users in the fit keeps its vector. Any other is folded in from its latest so many."""


class _Columns:
    """The items, or the users as friends."""

    def __init__(self, vectors: Array, by_user: Adjacency, by_column: Adjacency, eigenvalues: Array) -> None:
        self._by_user, self._by_column, sizes = by_user, by_column, by_column.sizes[: len(vectors)].copy()
        self._fitted = vectors, sizes, 1 / eigenvalues[None]
        # The vector of a column that one user had would lead to that user's other items.
        self._weights = column_weights(sizes) * (sizes >= MIN_COOCCURRENCE)
        self._user_weights = np.zeros(0, np.float32)
        # The last is the version, which every change raises, so that the cached vectors are folded in again.
        self._limits = np.array([MIN_SUPPORT_HISTORY, SETTLED, SETTLED, SMOOTHING, 1])
        self.resize()

    def resize(self) -> None:
        self._user_weights, count = grown(self._user_weights, len(self._by_user.sizes)), len(self._by_column.sizes)
        self._cache = np.zeros((count, self._fitted[0].shape[1]), np.uint16), np.zeros(count, np.int64)

    def fold_in(self, users: Array, vectors: Array, adds: bool) -> None:
        self._limits[-1] += 1
        if len(self._fitted[0]):
            self._user_weights[users] = inverse_roots(self._by_user.sizes[users])
            operator = Operator(self._by_user.arrays[:3], self._weights, self._user_weights)
            operator.multiply(self._fitted[0], vectors, adds, users)

    def vectors(self, columns: Array, users: Array) -> Array:
        if not len(self._fitted[0]):
            return np.zeros((len(columns), users.shape[1]), np.uint16)
        of_users = users, self._user_weights
        return folded_columns(self._by_column.arrays, columns, self._fitted, of_users, self._cache, self._limits)


class LatentSpace:
    """Make it while the state is as it was when the SVD was taken. All its vectors are in bfloat16."""

    def __init__(self, svd: TruncatedSVD, state: LiveState) -> None:
        self._items = _Columns(svd.items, state.likes.by_user, state.likes.by_item, svd.eigenvalues)
        self._friends = _Columns(svd.friends, state.ties, state.ties, svd.eigenvalues)
        self.users = np.zeros((state.shape[0], len(svd.eigenvalues)), np.uint16)
        self.fold_in(np.arange(state.shape[0], dtype=np.int32))

    def resize(self, users: int) -> None:
        self.users = grown(self.users, users)
        self._items.resize()
        self._friends.resize()

    def fold_in(self, users: Array) -> None:
        self._items.fold_in(users, self.users, adds=False)
        self._friends.fold_in(users, self.users, adds=True)

    def items(self, items: Array) -> Array:
        return self._items.vectors(items, self.users)

    def friends(self, users: Array) -> Array:
        """Naming a user as a friend adds this vector to a query's."""
        return self._friends.vectors(users, self.users)
