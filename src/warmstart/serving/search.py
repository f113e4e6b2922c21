"""Finding items and users by a part of their name."""

import heapq
import unicodedata
from collections.abc import Iterable
from functools import cached_property
from itertools import chain

import numpy as np

from warmstart.query import Answer, Recommendation
from warmstart.recommender import Recommender
from warmstart.text import normalised

# A short text matches nearly everything, and the best known of the matches are enough to choose from.
MOST_MATCHES = 2000


class NameSearch:
    """An exact match comes first, then those with a word that starts so, and among equals the best known."""

    def __init__(self, model: Recommender) -> None:
        self._data, self._state = model.fitted.data, model.state

    def items(self, text: str, n: int) -> Answer:
        """A score is the item's number of users."""
        now = self._state.snapshot()
        catalogue, retired, degraded = now.catalogue, set(now.retired.tolist()), now.degraded
        added = [(_item_key(catalogue[place], catalogue.title(place)), place) for place in catalogue.added_at]
        listed = (each for each in self._item_keys if each[1] not in catalogue.added_at)
        ranks = _ranks(text, chain(added, listed), retired, len(added) + MOST_MATCHES, catalogue.find(text.strip()))
        best = heapq.nsmallest(n, ranks, key=lambda place: (ranks[place], -catalogue.popularity[place], place))
        found = [
            Recommendation(catalogue[each], float(catalogue.popularity[each]), catalogue.title(each)) for each in best
        ]
        return Answer(found, ["search"], {"friends": [], "history": []}, degraded)

    def users(self, text: str, n: int) -> tuple[list[str], bool]:
        """Erased and private users are left out. Also tells whether the store failed to answer."""
        state, wanted = self._state, _folded(text)
        degraded, joined = state.snapshot().degraded, sorted(state.users_with_events())
        keys = chain(self._user_keys, ((_folded(user), user) for user in joined))
        matches = {user: _rank(wanted, key) for key, user in keys if wanted in key}
        found: list[str] = []
        for user in sorted(matches, key=matches.__getitem__):
            if state.knows(profile := state.profile(user)) and not profile.private and profile.id == user:
                found.append(user)
            if len(found) == n:
                break
        return found, degraded

    @cached_property
    def _item_keys(self) -> list[tuple[str, int]]:
        data = self._data
        order = np.argsort(-data.popularity, kind="stable").tolist()
        return [(_item_key(data.items[item], data.titles[item]), item) for item in order]

    @cached_property
    def _user_keys(self) -> list[tuple[str, str]]:
        ids = (self._data.users[user] for user in np.argsort(-self._data.activity, kind="stable").tolist())
        return [(_folded(id_), id_) for id_ in ids]


def _ranks(text: str, keys: Iterable[tuple[str, int]], excluded: set[int], most: int, exact: int) -> dict[int, int]:
    wanted, ranks = _folded(text), dict[int, int]()
    for key, place in keys:
        if wanted in key and place not in excluded:
            ranks[place] = _rank(wanted, key)
            if len(ranks) == most:
                break
    return ranks | ({exact: 0} if exact >= 0 and exact not in excluded else {})


def _rank(wanted: str, key: str) -> int:
    if not wanted or wanted in key.split("\n"):
        return 0
    return 1 if f" {wanted}" in " " + key.replace("\n", " ") else 2


def _item_key(id_: str, title: str | None) -> str:
    return f"{_folded(title or '')}\n{_folded(id_)}"


def _folded(text: str) -> str:
    """Without case or accents."""
    parts = normalised("NFKD", " ".join(text.casefold().split()))
    return parts if parts.isascii() else "".join(part for part in parts if not unicodedata.combining(part))
