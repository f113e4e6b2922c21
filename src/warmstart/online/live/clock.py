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
# An hour that holds this share of the dated pairs, and at least this many, is a bulk import.
IMPORT_SHARE, SMALLEST_IMPORT = 0.25, 200


@dataclass(frozen=True, eq=False)
class Clock:
    imports: Array
    """Each row has the first and the last time of a bulk import. Such times say nothing, and count as unknown."""

    @classmethod
    def of(cls, times: Array) -> Self:
        times, imports = np.sort(times[times > EARLIEST]), list[tuple[int, int]]()
        # Small numbers only give an order, so they have no hours.
        span = SESSION_GAP if len(times) and times[-1] >= FIRST_MOMENT else 0
        fewest = max(IMPORT_SHARE * len(times), SMALLEST_IMPORT)
        while len(times):
            counts = np.searchsorted(times, times + span, "right") - np.arange(len(times))
            start = int(counts.argmax())
            if counts[start] < fewest and (imports or times[0] < times[-1]):
                break
            imports.append((times[start], times[start + counts[start] - 1]))
            times = np.delete(times, slice(start, start + counts[start]))
        return cls(np.array(imports, np.int64).reshape(-1, 2))

    def is_dated(self, times: Array) -> Array:
        known: Array = times > EARLIEST
        for first, last in self.imports.tolist():
            known &= (times < first) | (times > last)
        return known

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
