"""How many people have each item now. A count stops at `ENOUGH`, since the privacy rules ask for no more."""

from itertools import islice
from typing import NamedTuple

import numpy as np

from warmstart.arrays import Array, row
from warmstart.data.additions import Catalogue
from warmstart.data.dataset import Dataset
from warmstart.events import INTERACTION, Ledger

FEWEST_SHARED = 2
"""Two items are alike only through so many people."""
FEWEST_FOR_FRIENDS = 3
"""An item that fewer people have gains nothing from the friends, and a reason counts no fewer friends."""
FEWEST_FOR_HISTORY = 5
"""An item that fewer others have leads only to the items that `FEWEST_SHARED` of them share."""
FEWEST_REACHED = 20
"""So does a whole history whose items have fewer other users between them, if no friend is beside it."""
ENOUGH = FEWEST_REACHED + 1


class Holders(NamedTuple):
    """By place in the catalogue. Erased users and removed interactions do not count."""

    now: Array
    fitted: Array
    """Those of them from whom the model's scores follow."""


class HolderCounts:
    def __init__(self, data: Dataset, ledger: Ledger) -> None:
        self._data, self._ledger = data, ledger
        self._listed = np.tile(np.minimum(data.popularity, ENOUGH).astype(np.int8), (2, 1))
        self._unlisted: dict[str, int] = {}

    def recount(self, item: str) -> bool:
        """Whether a count has changed."""
        data, ledger = self._data, self._ledger
        facts, place = ledger.towards(INTERACTION, item), data.items.find(item)
        stored = map(data.users.__getitem__, row(data.audiences, place)) if place >= 0 else iter(())
        kept = (user for user in stored if user not in facts or facts[user].is_liking(data.min_rating))
        fitted = set(islice((user for user in kept if not ledger.voids(user)), ENOUGH))
        others = (user for user, fact in facts.items() if fact.is_liking(data.min_rating) and user not in fitted)
        now = len(fitted) + len(list(islice(others, ENOUGH - len(fitted))))
        if place < 0:
            before, self._unlisted[item] = self._unlisted.get(item, 0), now
            return before != now
        counts = [now, len(fitted) if data.popularity[place] else now]
        is_changed = self._listed[:, place].tolist() != counts
        self._listed[:, place] = counts
        return bool(is_changed)

    def in_order_of(self, catalogue: Catalogue) -> Holders:
        added = [self._unlisted.get(item, 0) for item in catalogue.unlisted]
        now, fitted = np.hstack([self._listed, np.array([added, added], np.int8)])
        return Holders(now, np.minimum(fitted, np.minimum(catalogue.popularity, ENOUGH).astype(np.int8)))
