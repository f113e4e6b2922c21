"""Decayed counts. An event's age is the number of events after it, so no gap and no wrong time can age the rest.

The counts are kept exactly over windows that double in length, and a decay is a weighted sum of those. So an event
that comes late, or is taken back, leaves the same counts as any other order would.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from warmstart.arrays import Array, grown
from warmstart.kernels.adjacency import decayed_counts, splice
from warmstart.online.live.adjacency import NO_DECAY, Decay, key_order, padded
from warmstart.online.live.clock import DATED, TIE_BITS

WINDOWS = 2.0 ** np.arange(-6, 7)
"""They are in half-lives."""
SHORTEST_HALF_LIFE, DEFAULT_HALF_LIFE_SHARE = 32, 0.05
FIRST_HALF_LIFE = 1000
"""A site without any like has this one, which is long enough for its first counts to settle."""
# A half-life is tried at so many moments of the log's later half, by how much of the next events its top items get.
MOMENTS, HORIZON, TOP, FEWEST_EVENTS, MOST_EVENTS = 20, 0.02, 20, 500, 200_000


class EventStream:
    """It holds items in order of key, with each one's count in every window of the latest."""

    def __init__(self, items: int, half_life: int) -> None:
        self.half_life, self.windows = half_life, np.ceil(WINDOWS * half_life).astype(np.int64)
        self.counts, self.size = np.zeros((items, len(WINDOWS)), np.float32), 0
        self._keys, self._items = np.empty(0, np.int64), np.empty(0, np.int32)
        self._bounds = np.full(len(WINDOWS), DATED)

    @property
    def keys(self) -> Array:
        return self._keys[: self.size]

    @property
    def items(self) -> Array:
        return self._items[: self.size]

    def resize(self, items: int) -> None:
        self.counts = grown(self.counts, items)

    def replace(self, old: tuple[Array, Array], new: tuple[Array, Array]) -> None:
        """Each has keys and items. The cost is that of the events after the earliest of them."""
        if (needed := self.size + len(new[0])) > len(self._keys):
            self._keys, self._items = (grown(each, needed * 5 // 4) for each in (self._keys, self._items))
        ordered = map(_in_order, (old, new))
        self.size = splice(self._keys, self._items, self.size, self.counts, self.windows, *ordered)
        starts = self.size - self.windows
        self._bounds = np.full(len(starts), DATED)
        self._bounds[starts > 0] = self.keys[starts[starts > 0]]

    def decayed(self, items: Array, lives: tuple[float, ...]) -> Array:
        """Return half-lives by items. `lives` are multiples of the stream's own.

        An item's latest event is left out, so that it takes two people to make a trend.
        """
        return decayed_counts(self.counts, items.astype(np.int32, copy=False), _window_weights(lives))

    def totals(self, lives: tuple[float, ...], size: float | None = None) -> Array:
        """The decayed count of all items together, in a stream of this size."""
        return np.asarray(_window_weights(lives) @ np.minimum(self.windows, self.size if size is None else size))

    def ages(self, keys: Array) -> Array:
        """The number of events after each key, in half-lives."""
        return np.asarray((self.size - self.keys.searchsorted(keys, "right")) / self.half_life, np.float32)

    def decay(self, lives: Sequence[float]) -> Decay:
        """Each channel has a half-life, which may be infinite."""
        return Decay(self._bounds, _padded_weights(tuple(lives))) if min(lives) < np.inf else NO_DECAY


def _in_order(events: tuple[Array, Array]) -> tuple[Array, Array]:
    order = np.lexsort(events[::-1]) if len(events[0]) < FEWEST_EVENTS else key_order(*events)
    return events[0][order], events[1][order]


@lru_cache
def _band_weights(lives: tuple[float, ...]) -> Array:
    """The rows are the bands between one window and the next. The last is for all that is older, or undated."""
    middles = np.append(WINDOWS[0] / 2, 0.75 * WINDOWS[1:])
    return np.vstack([0.5 ** (middles[:, None] / np.array(lives)), np.isinf(lives)]).astype(np.float32)


@lru_cache
def _padded_weights(lives: tuple[float, ...]) -> Array:
    return padded(_band_weights(lives))


@lru_cache
def _window_weights(lives: tuple[float, ...]) -> Array:
    return np.ascontiguousarray(-np.diff(_band_weights(lives), axis=0).T)


def learn_half_life(keys: Array, items: Array, likes: int) -> int:
    """Choose the half-life, in events, whose counts best foretell the next events. `likes` counts the undated too."""
    step = len(keys) // MOST_EVENTS + 1
    times, items = keys[::step] >> TIE_BITS, np.unique(items[::step], return_inverse=True)[1]
    count = len(times)
    moments = (
        np.unique(np.searchsorted(times, times[np.linspace(count // 2, count * (1 - HORIZON), MOMENTS, dtype=int)]))
        if count
        else ()
    )
    if count < FEWEST_EVENTS or len(moments) < 2:
        return FIRST_HALF_LIFE if not likes else max(SHORTEST_HALF_LIFE, int(DEFAULT_HALF_LIFE_SHARE * likes))
    lives = SHORTEST_HALF_LIFE * 2 ** np.arange(np.log2(count / SHORTEST_HALF_LIFE))
    gains, counts, done = np.zeros(len(lives)), np.zeros((len(lives), items.max() + 1)), 0
    for moment in map(int, moments):
        end = np.searchsorted(times, times[min(count - 1, moment + int(HORIZON * count))], "right")
        coming = np.bincount(items[moment:end], minlength=counts.shape[1]) / (end - moment)
        for number, life in enumerate(lives):
            counts[number] *= 0.5 ** ((moment - done) / life)
            counts[number] += np.bincount(
                items[done:moment], 0.5 ** (np.arange(moment - done)[::-1] / life), len(coming)
            )
            best = np.argsort(-counts[number], kind="stable")[:TOP]
            gains[number] += coming[best] @ (1 / np.log2(np.arange(len(best)) + 2))
        done = moment
    # Of equal gains the longest is taken, since its counts are the least noisy.
    return int(step * lives[::-1][gains[::-1].argmax()])
