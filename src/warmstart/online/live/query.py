"""A query in the live state's numbers. Training and serving make it by the same code."""

from collections.abc import Sequence
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from warmstart.arrays import NO_INDICES, Array, is_in
from warmstart.online.live.clock import DATED, NOW, SECOND, SESSION, TIE_BITS
from warmstart.online.live.state import SECONDS, STRENGTH, TYPE, VISITS, LiveState

Interest: TypeAlias = tuple[str, str]
"""It is an attribute's name, which may be empty, and a value or some words."""


class History(NamedTuple):
    """A person's items are in order of their last visits, the oldest first."""

    items: Array
    keys: Array
    """Each is that of the last visit. The items that a query names are from `NOW` on, a second apart."""
    types: Array
    """It is -1 for an item that is only named."""
    visits: Array
    firsts: Array
    """These are the keys of the first visits."""

    def take(self, which: Array | slice) -> "History":
        return History(*[column[which] for column in self]) if len(self.items) else self

    def recency(self) -> Array:
        """A weight for each item, by how many came after it. Items of one time have one weight, and the latest 1."""
        times = np.maximum(self.keys, DATED) >> TIE_BITS
        later = len(times) - times.searchsorted(times, "right")
        return np.asarray((1 + later / 2) ** -1.5, np.float32)

    def in_last_session(self) -> Array:
        """A mask of the items that came after the last long pause."""
        pauses = np.flatnonzero(np.diff(self.keys.clip(DATED)) > SESSION)
        return np.asarray(np.arange(len(self.keys)) > (pauses[-1] if len(pauses) else -1))


_NO_KEYS, _NO_VALUES = np.empty(0, np.int64), np.empty(0, np.float32)
NO_HISTORY = History(NO_INDICES, _NO_KEYS, np.empty(0, np.int8), _NO_VALUES, _NO_KEYS)


class LiveQuery(NamedTuple):
    user: int
    """It is -1 for nobody. This user is not their own neighbour."""
    friends: Array
    history: History
    """The model may go by these items, and somebody has each of them."""
    withheld: History
    """Too few people have these, so only their content and what two people share with one of them may count."""
    own: History
    """These are all the person's items if they may be listed, and otherwise none."""
    dislikes: Array
    dislike_weights: Array
    is_simulated: bool = False
    """Whether training asks about someone who returns as if they were new. The scorer can allow for that."""
    profile: Sequence[str] = ()
    """These are the labels of the person's attributes."""
    interests: Sequence[Interest] = ()

    @classmethod
    def of(
        cls,
        state: LiveState,
        user: int = -1,
        friends: Array = NO_INDICES,
        named: Array = NO_INDICES,
        dislikes: Array = NO_INDICES,
        withheld: Array = NO_INDICES,
        repeats: bool = False,
    ) -> Self:
        """What is named is joined to what the state has of the user, and overrules it."""
        history, disliked, weights = NO_HISTORY, NO_INDICES, _NO_VALUES
        if user >= 0:
            lists, history = state.dislikes.by_user, _stored_history(state, user)
            disliked, weights = lists.row(user).copy(), lists.values[lists.span(user), STRENGTH].copy()
        if len(named):
            history = _with_named(history, named)
        if len(dislikes) or (len(disliked) and len(named)):
            history, stands = (
                history.take(~is_in(history.items, dislikes)),
                ~is_in(disliked, np.append(named, dislikes)),
            )
            disliked = np.append(disliked[stands], dislikes).astype(np.int32)
            weights = np.append(weights[stands], np.ones(len(dislikes), np.float32))
        shown, hidden, is_shown = history, NO_HISTORY, state.popularity.take(history.items) > 0
        if len(withheld):
            is_shown &= ~is_in(history.items, withheld)
        if np.count_nonzero(is_shown) < len(is_shown):
            shown, hidden = history.take(is_shown), history.take(~is_shown)
        friends = friends[state.activity.take(friends) > 0].astype(np.int32)
        ordered = friends.take(state.user_hashes.take(friends).argsort())
        return cls(user, ordered, shown, hidden, history if repeats else NO_HISTORY, disliked, weights)

    def without_evidence(self) -> "LiveQuery":
        """The history then counts only by its content."""
        return self._replace(friends=NO_INDICES, history=NO_HISTORY, withheld=self.whole_history())

    def without_history(self) -> "LiveQuery":
        return self._replace(history=NO_HISTORY, withheld=NO_HISTORY)

    def whole_history(self) -> History:
        if not len(self.withheld.items):
            return self.history
        joined = History(*map(np.append, self.history, self.withheld))
        return joined.take(np.argsort(joined.keys, kind="stable"))


def _stored_history(state: LiveState, user: int) -> History:
    likes = state.likes.by_user
    values, keys = likes.values[span := likes.span(user)], likes.keys[span]
    lasts = keys + (keys >= DATED) * values[:, SECONDS].astype(np.int64) * SECOND
    history = History(likes.columns[span], lasts, values[:, TYPE].astype(np.int8), values[:, VISITS], keys)
    return history.take(lasts.argsort(kind="stable"))


def _with_named(stored: History, named: Array) -> History:
    keys, types = NOW + np.arange(len(named)) * SECOND, np.empty(len(named), np.int8)
    types.fill(-1)
    visits = np.negative(types, dtype=np.float32)
    added = History(named.astype(np.int32), keys, types, visits, keys.copy())
    if not len(stored.items):
        return added
    _, here, there = np.intersect1d(named, stored.items, assume_unique=True, return_indices=True)
    types[here], visits[here], added.firsts[here] = stored.types[there], stored.visits[there], stored.firsts[there]
    return History(*(np.append(np.delete(old, there), new) for old, new in zip(stored, added, strict=True)))
