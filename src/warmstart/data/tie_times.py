"""When friendships began. Training as of a moment must not know of later ones."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from warmstart.arrays import Array, Arrays
from warmstart.events import EARLIEST, UNTIMED


@dataclass(frozen=True, eq=False)
class TieTimes:
    pairs: Array = field(default_factory=lambda: np.empty(0, np.int64))
    """Each holds the lower of two users' indices in its high 32 bits, and the other in the rest. They are sorted."""
    times: Array = field(default_factory=lambda: np.empty(0, np.int64))
    """Each is the earliest known time at which one of the two named the other, in microseconds."""

    @classmethod
    def of(cls, users: Array, friends: Array, times: Array) -> Self:
        known = (times > EARLIEST) & (users >= 0) & (friends >= 0)
        order = np.argsort(times[known])
        pairs, firsts = np.unique(_pairs(users, friends)[known][order], return_index=True)
        return cls(pairs, times[known][order][firsts])

    def at(self, users: Array, friends: Array) -> Array:
        """It is `UNTIMED` where the time is not known."""
        places = self.pairs.searchsorted(wanted := _pairs(users, friends))
        return np.where(np.append(self.pairs, -1)[places] == wanted, np.append(self.times, UNTIMED)[places], UNTIMED)

    def renumbered(self, moves: Array, *added: Array) -> Self:
        """`moves` has each user's new index, or -1. `added` has the users, friends and times of more ties."""
        own = moves[self.pairs >> 32], moves[self.pairs & 2**32 - 1], self.times
        return self.of(*(map(np.append, own, added) if added else own))

    def to_arrays(self) -> Arrays:
        return {"pairs": self.pairs, "times": self.times} if len(self.pairs) else {}


def _pairs(users: Array, friends: Array) -> Array:
    pairs: Array = np.minimum(users, friends).astype(np.int64) << 32 | np.maximum(users, friends)
    return pairs
