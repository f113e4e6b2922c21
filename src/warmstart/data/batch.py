"""Queries resolved to indices: all that a model sees of them."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from warmstart.arrays import NO_INDICES, Array, Sparse, from_sorted_rows, row
from warmstart.data.dataset import Dataset
from warmstart.data.privacy import DEFAULT_PRIVACY, Privacy


@dataclass(frozen=True, eq=False)
class Request:
    """What will be done with a query's scores. A model may ignore it, or use it to score only some items."""

    eligible: Array
    """A mask of the items that may be listed."""
    n: int
    """How many will be listed."""
    required: Array = field(default_factory=NO_INDICES.copy)
    """Items that must each get a score of their own."""


class Guest(NamedTuple):
    """A friend whose items are not those that the model was fitted on."""

    stand_ins: Sequence[int]
    """Trained users who can speak for them, the best first."""
    items: Array
    added: Array
    """The catalogue's places of their items that came after the fit."""
    is_new: bool
    """Whether the friendship is not stored."""


class Changes(NamedTuple):
    """How events have changed what is stored about one query's people."""

    lost_items: Array = NO_INDICES
    lost_friends: Array = NO_INDICES
    """With those who come as guests."""
    guests: Sequence[Guest] = ()
    afresh: bool = False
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
    _guests: Sequence[Guest]
    """The last of the batch's friends. Each belongs to one query."""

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
        all_items, new_items, all_friends, new_friends, guests, stand_ins = [], [], [], [], [], []
        changes = changes or [Changes()] * len(users)
        for user, named_friends, named_items, change in zip(users.tolist(), friends, history, changes, strict=True):
            items, is_new = _joined(named_items, data.interactions, user, change.lost_items, change.afresh)
            held = data.popularity[items] > 0
            all_items.append(items[held])
            new_items.append(items[held & is_new])
            people, is_new, of_guests = usable_friends(data, user, named_friends, privacy, change)
            all_friends.append(people)
            new_friends.append(people[is_new])
            guests.append(of_guests)
            if of_guests:
                stand_ins += _seated(change.guests, {user, *people.tolist()})
        trained = np.unique(np.concatenate([NO_INDICES, *all_friends]))
        firsts = np.cumsum([len(trained), *map(len, guests)])

        def renumbered(rows: list[Array], only_new: bool) -> Sparse:
            columns = [np.searchsorted(trained, people) for people in rows]
            for query, is_new in enumerate(guests):
                if is_new:
                    seats = firsts[query] + np.flatnonzero(np.array(is_new) | (not only_new))
                    columns[query] = np.append(columns[query], seats)
            return from_sorted_rows(columns, firsts[-1])

        afresh = np.array([change.afresh for change in changes], bool)
        return cls(
            users=np.where((users >= 0) & (data.activity[users] > 0) & ~afresh, users, -1),
            history=from_sorted_rows(all_items, len(data.items)),
            new_history=from_sorted_rows(new_items, len(data.items)),
            friends=renumbered(all_friends, only_new=False),
            new_friends=renumbered(new_friends, only_new=True),
            friend_users=np.append(trained, np.array(stand_ins, np.int32)),
            private=privacy.private,
            erased=privacy.erased,
            requests=requests,
            _interactions=data.interactions,
            _guests=[guest for each, used in zip(changes, guests, strict=True) if used for guest in each.guests],
        )

    @cached_property
    def friend_history(self) -> Sparse:
        """The batch's friends by items, as they are now."""
        return self.friend_rows(self._interactions, lambda guest: guest.items)

    def friend_rows(self, by_user: Sparse, of_guest: Callable[[Guest], Array]) -> Sparse:
        """Internal. A row for each of the batch's friends: theirs in `by_user`, or for a guest, sorted columns."""
        stored = by_user[self.friend_users[: self._first_guest]]
        if not self._guests:
            return stored
        return sp.vstack([stored, from_sorted_rows([*map(of_guest, self._guests)], stored.shape[1])], format="csr")

    @property
    def _first_guest(self) -> int:
        return len(self.friend_users) - len(self._guests)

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
            (int(self.friend_users[column]), self._guests[column - self._first_guest].items)
            for column in columns[columns >= self._first_guest].tolist()
        ]

    def rng(self, query: int, seed: int) -> np.random.Generator:
        """Randomness that depends on who is asking, and not on the rest of the batch."""
        keys = (zlib.crc32(part.astype("<i8").tobytes()) for part in (self.friends_of(query), row(self.history, query)))
        return np.random.default_rng([seed, int(self.users[query]) + 1, *keys])


def batch_rows(data: Dataset) -> int:
    """How many queries to score at once, so that their scores fit in about 32 MB."""
    return max(1, min(512, 2**23 // len(data.items)))


def usable_friends(
    data: Dataset, user: int, named: Array, privacy: Privacy, change: Changes
) -> tuple[Array, Array, list[bool]]:
    """The trained friends who count, a mask of those who are not stored, and the same of each guest who counts."""
    people, is_new = _joined(named, data.friends, user, change.lost_friends, change.afresh)
    usable = privacy.unmarked(people) & (people != user) & (data.activity[people] > 0)
    enough = np.count_nonzero(usable) + len(change.guests) >= privacy.min_friends
    guests = [guest.is_new or change.afresh for guest in change.guests if enough]
    return people[usable & enough], is_new[usable & enough], guests


def _joined(named: Array, stored: Sparse, user: int, lost: Array, afresh: bool) -> tuple[Array, Array]:
    """What is named or stored and not lost, in order, and a mask of what the model has not learned from."""
    own = row(stored, user) if user >= 0 else NO_INDICES
    joined = np.unique(np.concatenate([named, own])).astype(np.int32)
    is_new = np.ones(len(joined), bool)
    is_new[np.searchsorted(joined, own)] = afresh
    kept = ~np.isin(joined, lost) if len(lost) else slice(None)
    return joined[kept], is_new[kept]


def _seated(guests: Sequence[Guest], taken: set[int]) -> list[int]:
    """A stand-in for each guest, and where there is a choice, one who is nobody else in the query."""
    taken |= {guest.stand_ins[0] for guest in guests if len(guest.stand_ins) == 1}
    seats = []
    for guest in guests:
        free = (user for user in guest.stand_ins if user not in taken)
        seats.append(next(free, guest.stand_ins[0]))
        taken.add(seats[-1])
    return seats
