"""Queries resolved to indices: all that a model sees of them."""

import zlib
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from warmstart.arrays import Array, Sparse, binary, from_pairs, keep_entries, row, row_numbers
from warmstart.data.dataset import Dataset


@dataclass(frozen=True, eq=False)
class QueryBatch:
    """One row per query. What a query names is joined with what is stored about its user.

    Friends are numbered within the batch. A friend without items, and an item that nobody has, say nothing about
    taste, and are left out.
    """

    users: Array
    """The user's index where the model was fitted on items of theirs, else -1."""
    history: Sparse
    """Queries by items."""
    new_history: Sparse
    """The part of `history` that is not stored."""
    friends: Sparse
    """Queries by the batch's friends."""
    new_friends: Sparse
    """The part of `friends` that is not stored."""
    friend_users: Array
    """The user index of each of the batch's friends."""
    friend_history: Sparse
    """The batch's friends by items."""

    @classmethod
    def resolve(cls, data: Dataset, users: Array, friends: Sparse, history: Sparse) -> Self:
        """Resolve queries given as user indices (-1 for none), and matrices over all users and all items."""
        known = np.flatnonzero(users >= 0)
        select = from_pairs(known, users[known], (len(users), len(data.users)))
        stored_history, stored_friends = select @ data.interactions, select @ data.friends

        def usable(matrix: Sparse) -> Sparse:
            others = matrix.indices != users[row_numbers(matrix)]
            return keep_entries(matrix, others & (data.activity[matrix.indices] > 0))

        history = keep_entries(history, data.popularity[history.indices] > 0)
        all_friends = usable(binary(friends + stored_friends))
        friend_users = np.unique(all_friends.indices)

        def renumber(matrix: Sparse) -> Sparse:
            columns = np.searchsorted(friend_users, matrix.indices).astype(np.int32)
            return sp.csr_array((matrix.data, columns, matrix.indptr), shape=(len(users), len(friend_users)))

        return cls(
            users=np.where((users >= 0) & (data.activity[users] > 0), users, -1),
            history=binary(history + stored_history),
            new_history=binary(history - stored_history),
            friends=renumber(all_friends),
            new_friends=renumber(usable(binary(friends - stored_friends))),
            friend_users=friend_users,
            friend_history=data.interactions[friend_users],
        )

    def __len__(self) -> int:
        return len(self.users)

    def friends_of(self, query: int) -> Array:
        """The user indices of one query's friends, in order."""
        friends: Array = self.friend_users[row(self.friends, query)]
        return friends

    def rng(self, query: int, seed: int) -> np.random.Generator:
        """Randomness that depends on who is asking, and not on the rest of the batch."""
        keys = (zlib.crc32(part.astype("<i8").tobytes()) for part in (self.friends_of(query), row(self.history, query)))
        return np.random.default_rng([seed, int(self.users[query]) + 1, *keys])


def batch_rows(data: Dataset) -> int:
    """How many queries to score at once, so that their scores fit in about 32 MB."""
    return max(1, min(512, 2**23 // len(data.items)))
