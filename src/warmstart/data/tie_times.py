"""When each tie began, so that training knows no later one, and its latest row, which no earlier event overrules."""

from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np

from warmstart.arrays import Array, Arrays
from warmstart.events import EARLIEST, UNTIMED

_NONE, _NEVER = partial(np.empty, 0, np.int64), np.iinfo(np.int64).max


@dataclass(frozen=True, eq=False)
class TieTimes:
    """It has the pairs with a dated row, in microseconds. A mutual tie is there in both directions."""

    pairs: Array = field(default_factory=_NONE)
    """Each holds the user's index in its high 32 bits, and the friend's in the rest. They are sorted."""
    began: Array = field(default_factory=_NONE)
    """It is the earliest time at which the tie stood, or `UNTIMED`."""
    latest: Array = field(default_factory=_NONE)

    @classmethod
    def of(cls, users: Array, friends: Array, began: Array, latest: Array, directed: bool) -> Self:
        if not directed:
            users, friends, began, latest = (
                np.append(users, friends),
                np.append(friends, users),
                np.tile(began, 2),
                np.tile(latest, 2),
            )
        known = (latest > EARLIEST) & (users >= 0) & (friends >= 0)
        pairs, groups = np.unique(_pairs(users, friends)[known], return_inverse=True)
        firsts, lasts = np.full(len(pairs), _NEVER), np.full(len(pairs), UNTIMED)
        np.minimum.at(firsts, groups, np.where(began > EARLIEST, began, _NEVER)[known])
        np.maximum.at(lasts, groups, latest[known])
        return cls(pairs, np.where(firsts == _NEVER, UNTIMED, firsts), lasts)

    def began_at(self, users: Array, friends: Array) -> Array:
        places = self.pairs.searchsorted(wanted := _pairs(users, friends))
        return np.where(np.append(self.pairs, -1)[places] == wanted, np.append(self.began, UNTIMED)[places], UNTIMED)

    def latest_of(self, user: int, friend: int) -> int:
        place = int(self.pairs.searchsorted(wanted := user << 32 | friend))
        return int(self.latest[place]) if place < len(self.pairs) and self.pairs[place] == wanted else UNTIMED

    def renumbered(self, moves: Array, directed: bool, *added: Array) -> Self:
        """`moves` has each user's new index, or -1. `added` has the first four arguments of `of`, for more rows."""
        own = moves[self.pairs >> 32], moves[self.pairs & 2**32 - 1], self.began, self.latest
        users, friends, began, latest = map(np.append, own, added) if added else own
        return self.of(users, friends, began, latest, directed)

    def to_arrays(self) -> Arrays:
        return {"pairs": self.pairs, "began": self.began, "latest": self.latest} if len(self.pairs) else {}


def _pairs(users: Array, friends: Array) -> Array:
    pairs: Array = users.astype(np.int64) << 32 | friends
    return pairs
