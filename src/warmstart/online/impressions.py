"""How often each item has been shown, and to what effect."""

from typing import NamedTuple

import numpy as np

from warmstart.arrays import Array, grown, row
from warmstart.data.catalogue import Catalogue
from warmstart.data.dataset import Dataset
from warmstart.events import IMPRESSION, EventIndex, discard_nested
from warmstart.online.interactions import RecentInteractions

FREE_IMPRESSIONS, FATIGUE, MOST_COUNTED = 2, 0.7, 20
"""After so many, each time that a person is shown an item without effect multiplies its odds for them by this."""
USUAL_RATE, USUAL_RATE_WEIGHT = 0.02, 500
EXPECTED_EFFECTS = 3.0
"""An item loses for everybody only once it has fallen short of the site's rate by so many likes."""


class Exposure(NamedTuple):
    shown: Array
    """So many people have been shown each item of the catalogue."""
    effects: Array
    """So many of them like it."""
    rate: float
    """It is the same share over all items."""


class Impressions:
    def __init__(self, data: Dataset, events: EventIndex, recent: RecentInteractions) -> None:
        self._data, self._events, self._recent = data, events, recent
        self._numbers, self._counts = dict[str, int](), np.zeros((0, 2), np.int64)
        self._effects: dict[tuple[str, str], bool] = {}
        self._fruitless: dict[str, dict[str, int]] = {}
        self._placed: tuple[list[str] | None, Array] = None, np.empty(0, np.int64)

    def recount(self, user: str, item: str) -> None:
        latest = self._events.find(IMPRESSION, user, item)
        if latest is None and (user, item) not in self._effects:
            return
        number = self._numbers.setdefault(item, len(self._numbers))
        if number >= len(self._counts):
            self._counts = grown(self._counts, 2 * number + 16)
        if (had_effect := self._effects.pop((user, item), None)) is not None:
            self._counts[number] -= 1, had_effect
        discard_nested(self._fruitless, user, item)
        if latest is not None:
            self._effects[user, item] = has_effect = self._likes(user, item)
            self._counts[number] += 1, has_effect
            if not has_effect and (excess := len(self._events.history(latest)) - FREE_IMPRESSIONS) > 0:
                self._fruitless.setdefault(user, {})[item] = min(excess, MOST_COUNTED)

    def exposure(self, catalogue: Catalogue) -> Exposure:
        places, counts = self._places(catalogue), np.zeros((len(catalogue) + 1, 2), np.int64)
        counts[places] = self._counts[: len(places)]
        shown, effects = counts[:-1].T
        return Exposure(
            shown, effects, (effects.sum() + USUAL_RATE * USUAL_RATE_WEIGHT) / (shown.sum() + USUAL_RATE_WEIGHT)
        )

    def fatigue(self, user: str | None, catalogue: Catalogue) -> Array | None:
        """Return the log of a factor for each item's odds, unless all of them are 1."""
        if not self._effects:
            return None
        shown, effects, rate = self.exposure(catalogue)
        factors = np.log(((effects + EXPECTED_EFFECTS) / np.maximum(shown * rate, EXPECTED_EFFECTS)).clip(max=1))
        places, own = self._places(catalogue), self._fruitless.get(user or "", {})
        for item, excess in own.items():
            if (place := places[self._numbers[item]]) >= 0:
                factors[place] += excess * np.log(FATIGUE)
        return factors.astype(np.float32) if factors.any() else None

    def _likes(self, user: str, item: str) -> bool:
        if (preference := self._recent.of_user(user).get(item)) is not None:
            return preference.is_like
        index = -1 if self._events.is_erased(user) else self._data.users.find(user)
        return index >= 0 and self._data.items.find(item) in row(self._data.interactions, index)

    def _places(self, catalogue: Catalogue) -> Array:
        """Each number has its item's place, or -1. Only the places of added items change with the catalogue."""
        known, places = self._placed
        if known is not catalogue.unlisted or len(places) < len(self._numbers):
            items = list(self._numbers)
            places = np.append(places, np.full(len(items) - len(places), -1))
            for number in np.flatnonzero((places < 0) | (places >= len(self._data.items))).tolist():
                places[number] = catalogue.find(items[number])
            self._placed = catalogue.unlisted, places
        return places
