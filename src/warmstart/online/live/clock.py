"""Times become keys, which put all of a log's pairs in one order, whatever the order of their arrival."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from warmstart.arrays import Array
from warmstart.data.times import FIRST_MOMENT
from warmstart.data.views import SESSION_GAP
from warmstart.events import EARLIEST, UNTIMED

# A key is a time in milliseconds, followed by this many bits that order equal times at random.
TIE_BITS = 20
_LARGEST_TIME = 2**42 - 2**30
DATED = -_LARGEST_TIME << TIE_BITS
"""An undated pair has a lower key."""
NOW = _LARGEST_TIME + 1 << TIE_BITS
SECOND = 1000 << TIE_BITS
SESSION = SESSION_GAP // 10**6 * SECOND
# A bulk import begins within the first of these shares of the dated pairs, and each of its hours has the second.
IMPORT_START, IMPORT_SHARE, SMALLEST_IMPORT, IMPORT_PAUSE = 0.05, 0.1, 200, 60 * 10**6


@dataclass(frozen=True, eq=False)
class Clock:
    imported_until: int
    """The times up to this one are those of a bulk import. They say nothing, and count as unknown."""

    @classmethod
    def of(cls, times: Array) -> Self:
        if not len(times := np.sort(times[times > EARLIEST])) or times[0] == times[-1]:
            return cls(int(times.max(initial=EARLIEST)))
        # Small numbers only give an order, so they have no hours.
        ends = np.searchsorted(times, times + SESSION_GAP * (times[-1] >= FIRST_MOMENT), "right")
        is_dense = ends - np.arange(len(times)) >= max(IMPORT_SHARE * len(times), SMALLEST_IMPORT)
        if not is_dense[start := int(is_dense[: int(IMPORT_START * len(times)) + 1].argmax())]:
            return cls(EARLIEST)
        while (end := int(ends[start])) < len(times) and is_dense[end] and times[end] - times[end - 1] < IMPORT_PAUSE:
            start = end
        return cls(int(times[end - 1]))

    def is_dated(self, times: Array) -> Array:
        return np.asarray(times > self.imported_until)

    def useful(self, times: Array) -> Array:
        """The times that say nothing become `UNTIMED`."""
        return np.where(self.is_dated(times), times, UNTIMED)

    def keys(self, times: Array, user_hashes: Array, item_hashes: Array) -> Array:
        """Undated pairs follow one random order of the users, so that two items' lists still overlap when cut."""
        dated = (times // 1000).clip(-_LARGEST_TIME, _LARGEST_TIME)
        moments = np.where(self.is_dated(times), dated, -(2**42) + (user_hashes >> 32 - TIE_BITS).astype(np.int64))
        ties = scrambled(user_hashes.astype(np.uint64) << np.uint64(32) | item_hashes) >> 32 - TIE_BITS
        keys: Array = moments << TIE_BITS | ties
        return keys


def scrambled(numbers: Array) -> Array:
    """Hash whole numbers to 32 bits, with the finaliser of SplitMix64."""
    bits = numbers.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(factor)
    hashes: Array = (bits >> np.uint64(32)).astype(np.uint32)
    return hashes
