"""Queries resolved to indices: all that a model sees of them."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from warmstart.arrays import NO_INDICES, Array, Sparse, from_sorted_rows, is_in, row, union, without
from warmstart.caching import cached_property
from warmstart.data.dataset import Dataset
from warmstart.data.privacy import DEFAULT_PRIVACY, Privacy

UNSCORED = -100.0


@dataclass(frozen=True, eq=False)
class Request:
    """What will be done with a query's scores. A model may ignore it, or use it to score only some items."""

    eligible: Array
    """A mask of the items that may be listed."""
    n: int
    """How many will be listed."""
    required: Array = field(default_factory=NO_INDICES.copy)
    """Items that must each get a score of their own."""
    held_back: Array | None = None
    """Internal. It is a mask of more items that may be listed, but whose scores must not depend on who has them."""
    log_factors: Array | None = None
    """Internal. A model that `applies_factors` multiplies each item's odds by these."""


class Shortlist(NamedTuple):
    """A model that scores few items gives just those, each above `UNSCORED`, which is the score of all the others."""

    items: Array
    scores: Array

    def spread(self, size: int) -> Array:
        scores = np.full(size, UNSCORED, np.float32)
        scores[self.items] = self.scores
        return scores


class UpdatedFriend(NamedTuple):
    """A friend whose items are not those that the model was fitted on."""

    id: str
    proxy_users: Sequence[int]
    """One of these trained users takes their place wherever a model needs a user index. The best is first.

    A model of the live state needs no proxy, and is given the friend's own number there.
    """
    items: Array
    added: Array
    """These are the catalogue's places of their items that came after the fit."""
    is_new: bool
    """Whether the friendship is not stored."""


class Changes(NamedTuple):
    """How events have changed what is stored about one query's people."""

    lost_items: Array = NO_INDICES
    lost_friends: Array = NO_INDICES
    """It includes the updated friends, whose stored items no longer hold."""
    updated_friends: Sequence[UpdatedFriend] = ()
    is_outdated: bool = False
    """Whether what was learned about the user no longer holds."""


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
    """The user index of each of the batch's friends. One who joined after the fit has that of a user like them."""
    private: Array
    """Internal. The users who count as nobody's friend."""
    erased: Array
    """Internal. Those of them who have asked to be forgotten."""
    requests: Sequence[Request]
    """One per query, with its `n` and a mask of the `eligible` items; or none, where every score is wanted."""
    _interactions: Sparse
    _updated: Sequence[UpdatedFriend]
    """They are the last of the batch's friends, and each belongs to one query."""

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
        privacy: Privacy = DEFAULT_PRIVACY,
        requests: Sequence[Request] = (),
        changes: Sequence[Changes] | None = None,
    ) -> Self:
        """Internal. As `resolve`, from a row for each query."""
        all_items, new_items, all_friends, new_friends, updated, proxy_users = [], [], [], [], [], []
        changes = changes or [Changes()] * len(users)
        for user, named_friends, named_items, change in zip(users.tolist(), friends, history, changes, strict=True):
            items, is_new = _joined(named_items, data.interactions, user, change.lost_items, change.is_outdated)
            held = data.popularity[items] > 0
            all_items.append(items[held])
            new_items.append(items[held & is_new])
            people, is_new, of_updated = usable_friends(data, user, named_friends, privacy, change)
            all_friends.append(people)
            new_friends.append(people[is_new])
            updated.append(of_updated)
            if of_updated:
                proxy_users += _choose_proxies(change.updated_friends, {user, *people.tolist()})
        trained = np.unique(np.concatenate([NO_INDICES, *all_friends]))
        firsts = np.cumsum([len(trained), *map(len, updated)])

        def renumbered(rows: list[Array], only_new: bool) -> Sparse:
            columns = [np.searchsorted(trained, people) for people in rows]
            for query, is_new in enumerate(updated):
                if is_new:
                    places = firsts[query] + np.flatnonzero(np.array(is_new) | (not only_new))
                    columns[query] = np.append(columns[query], places)
            return from_sorted_rows(columns, firsts[-1])

        is_outdated = np.array([change.is_outdated for change in changes], bool)
        is_trained = np.array([user >= 0 and data.activity[user] > 0 for user in users.tolist()], bool)
        return cls(
            users=np.where(is_trained & ~is_outdated, users, -1),
            history=from_sorted_rows(all_items, len(data.items)),
            new_history=from_sorted_rows(new_items, len(data.items)),
            friends=renumbered(all_friends, only_new=False),
            new_friends=renumbered(new_friends, only_new=True),
            friend_users=np.append(trained, np.array(proxy_users, np.int32)),
            private=privacy.private,
            erased=privacy.erased,
            requests=requests,
            _interactions=data.interactions,
            _updated=[
                friend for each, used in zip(changes, updated, strict=True) if used for friend in each.updated_friends
            ],
        )

    @cached_property
    def friend_history(self) -> Sparse:
        """The batch's friends by items, as they are now."""
        return self.friend_rows(self._interactions, lambda friend: friend.items)

    def friend_rows(self, by_user: Sparse, of_updated: Callable[[UpdatedFriend], Array]) -> Sparse:
        """Internal. Each friend's row of `by_user`, or for an updated friend, the sorted columns that they give."""
        stored = by_user[self.friend_users[: self._first_updated]]
        if not self._updated:
            return stored
        return sp.vstack([stored, from_sorted_rows([*map(of_updated, self._updated)], stored.shape[1])], format="csr")

    @property
    def _first_updated(self) -> int:
        return len(self.friend_users) - len(self._updated)

    def __len__(self) -> int:
        return len(self.users)

    def friends_of(self, query: int) -> Array:
        """The user indices of one query's friends, as in `friend_users`."""
        friends: Array = self.friend_users[row(self.friends, query)]
        return friends

    def updated_friends_of(self, query: int) -> list[tuple[int, Array]]:
        """Internal. The index and the items of each friend whose items differ from those stored under that index."""
        columns = row(self.friends, query)
        return [
            (int(self.friend_users[column]), self._updated[column - self._first_updated].items)
            for column in columns[columns >= self._first_updated].tolist()
        ]

    def rng(self, query: int, seed: int) -> np.random.Generator:
        """Randomness that depends on who is asking, and not on the rest of the batch."""
        keys = (zlib.crc32(part.astype("<i8").tobytes()) for part in (self.friends_of(query), row(self.history, query)))
        return np.random.default_rng([seed, int(self.users[query]) + 1, *keys])


def batch_rows(data: Dataset) -> int:
    """How many queries to score at once, so that their scores fit in about 32 MB."""
    return max(1, min(512, 2**23 // max(1, len(data.items))))


class UsableFriends(NamedTuple):
    trained: Array
    is_new: Array
    """It is a mask of those who are not stored."""
    updated: list[bool]
    """It says the same of each updated friend, and is empty if they do not count."""


def usable_friends(data: Dataset, user: int, named: Array, privacy: Privacy, change: Changes) -> UsableFriends:
    people, is_new = _joined(named, data.friends, user, change.lost_friends, change.is_outdated)
    usable = (data.activity.take(people) > 0) & (people != user)
    if len(privacy.private):
        usable &= ~is_in(people, privacy.private)
    if len(people := people[usable]) + len(change.updated_friends) < privacy.min_friends:
        return UsableFriends(people[:0], is_new[:0], [])
    return UsableFriends(people, is_new[usable], [each.is_new or change.is_outdated for each in change.updated_friends])


def _joined(named: Array, stored: Sparse, user: int, lost: Array, is_outdated: bool) -> tuple[Array, Array]:
    """What is named or stored and not lost, in order, and a mask of what the model has not learned from."""
    own = row(stored, user) if user >= 0 else NO_INDICES
    joined = without(union(named, own), lost)
    return joined, ~is_in(joined, NO_INDICES if is_outdated else own)


def _choose_proxies(updated: Sequence[UpdatedFriend], taken: set[int]) -> list[int]:
    """Choose a proxy for each friend, and where there is a choice, one who is nobody else in the query."""
    taken |= {friend.proxy_users[0] for friend in updated if len(friend.proxy_users) == 1}
    places = []
    for friend in updated:
        free = (user for user in friend.proxy_users if user not in taken)
        places.append(next(free, friend.proxy_users[0]))
        taken.add(places[-1])
    return places
