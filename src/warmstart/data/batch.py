"""Queries resolved to indices: all that a model sees of them."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from warmstart.arrays import Array, Sparse, from_sorted_rows, row
from warmstart.data.dataset import Dataset
from warmstart.data.privacy import OPEN, Privacy


@dataclass(frozen=True, eq=False)
class Request:
    """What will be done with a query's scores. A model may ignore it, or use it to score only some items."""

    eligible: Array
    """A mask of the items that may be listed."""
    n: int
    required: Array = field(default_factory=lambda: np.empty(0, np.int32))
    """Items that must each get a score of their own."""


@dataclass(frozen=True, eq=False)
class QueryBatch:
    """One row per query. What a query names is joined with what is stored about its user.

    Friends are numbered within the batch. A friend without items, and an item that nobody has, say nothing about
    taste, and are left out. So are the friends whom the privacy settings bar.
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
    private: Array
    """The users who count as nobody's friend."""
    requests: Sequence[Request]
    """One per query, or none where every item's score is wanted."""
    _interactions: Sparse

    @classmethod
    def resolve(cls, data: Dataset, users: Array, friends: Sparse, history: Sparse) -> Self:
        """Resolve queries given as user indices (-1 for none), and matrices over all users and all items."""
        named = ([row(matrix, query) for query in range(len(users))] for matrix in (friends, history))
        return cls.of_rows(data, users, next(named), next(named))

    @classmethod
    def of_rows(
        cls,
        data: Dataset,
        users: Array,
        friends: Sequence[Array],
        history: Sequence[Array],
        privacy: Privacy = OPEN,
        requests: Sequence[Request] = (),
    ) -> Self:
        all_items, new_items, all_friends, new_friends = [], [], [], []
        for user, named_friends, named_items in zip(users.tolist(), friends, history, strict=True):
            items, is_new = _joined(named_items, data.interactions, user)
            held = data.popularity[items] > 0
            all_items.append(items[held])
            new_items.append(items[held & is_new])
            people, is_new = _joined(named_friends, data.friends, user)
            usable = privacy.allowed(people, (people != user) & (data.activity[people] > 0))
            all_friends.append(people[usable])
            new_friends.append(people[usable & is_new])
        friend_users = np.unique(np.concatenate([np.empty(0, np.int32), *all_friends]))

        def renumbered(rows: list[Array]) -> Sparse:
            return from_sorted_rows([np.searchsorted(friend_users, people) for people in rows], len(friend_users))

        return cls(
            users=np.where((users >= 0) & (data.activity[users] > 0), users, -1),
            history=from_sorted_rows(all_items, len(data.items)),
            new_history=from_sorted_rows(new_items, len(data.items)),
            friends=renumbered(all_friends),
            new_friends=renumbered(new_friends),
            friend_users=friend_users,
            private=privacy.private,
            requests=requests,
            _interactions=data.interactions,
        )

    @cached_property
    def friend_history(self) -> Sparse:
        """The batch's friends by items."""
        return self._interactions[self.friend_users]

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


def _joined(named: Array, stored: Sparse, user: int) -> tuple[Array, Array]:
    """What is named or stored, in order, and a mask of what is not stored."""
    own = row(stored, user) if user >= 0 else stored.indices[:0]
    joined = np.unique(np.concatenate([named, own])).astype(np.int32)
    is_new = np.ones(len(joined), bool)
    is_new[np.searchsorted(joined, own)] = False
    return joined, is_new
