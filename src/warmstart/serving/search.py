"""Finding items and users by a part of their name."""

import heapq
import unicodedata
from functools import cached_property
from itertools import accumulate, chain, islice
from typing import NamedTuple

import numpy as np
import regex
from anyascii import anyascii

from warmstart.query import Answer, Recommendation
from warmstart.recommender import Recommender
from warmstart.text import normalised

# A short text matches nearly everything, and the best known of the matches are enough to choose from.
MOST_MATCHES = 2000
# Other scripts keep their letters, since transliteration would confuse names that only sound alike.
_SPECIAL_LATIN = regex.compile(r"[\p{Latin}--\p{ASCII}]+", regex.V1)
# The modifier letters in the range serve as apostrophes.
_SEPARATORS = regex.compile(r"[[^\p{L}\p{M}\p{N}\n]\u02b9-\u02bf]+", regex.V1)


class _Key(NamedTuple):
    """Each form has one name a line."""

    folded: str
    plain: str
    """It has no spaces, punctuation or symbols either, so it may be empty."""


class NameSearch:
    """An exact match comes first, then those with a word that starts so, and among equals the best known."""

    def __init__(self, model: Recommender) -> None:
        self._data, self._state = model.fitted.data, model.state

    def items(self, text: str, n: int) -> Answer:
        """A score is the item's number of users."""
        now = self._state.snapshot()
        catalogue, retired, degraded = now.catalogue, set(now.retired.tolist()), now.degraded
        added = [(_key(catalogue.title(place) or "", catalogue[place]), place) for place in catalogue.added_at]
        wanted, ranks = _key(text), dict[int, int]()
        # Each form has its own quota, or the many matches of "c" would crowd out those of "c++".
        for form, part in enumerate(wanted if wanted.plain else wanted[:1]):
            listed = (each for each in self._item_keys if part in each[0][form] and each[1] not in catalogue.added_at)
            matches = chain((each for each in added if part in each[0][form]), listed)
            fitting = (each for each in matches if each[1] not in retired and _is_in(wanted, each[0]))
            kept = islice(fitting, len(added) + MOST_MATCHES)
            ranks |= {place: _rank(wanted, key) for key, place in kept if place not in ranks}
        if (exact := catalogue.find(text.strip())) >= 0 and exact not in retired:
            ranks[exact] = 0
        best = heapq.nsmallest(n, ranks, key=lambda place: (ranks[place], -catalogue.popularity[place], place))
        found = [
            Recommendation(catalogue[each], float(catalogue.popularity[each]), catalogue.title(each)) for each in best
        ]
        return Answer(found, ["search"], {"friends": [], "history": []}, degraded)

    def users(self, text: str, n: int) -> tuple[list[str], bool]:
        """Erased and private users are left out. Also tells whether the store failed to answer."""
        state, wanted = self._state, _key(text)
        degraded, joined = state.snapshot().degraded, sorted(state.users_with_events())
        keys = chain(self._user_keys, ((_key(user), user) for user in joined))
        matches = {user: _rank(wanted, key) for key, user in keys if _is_in(wanted, key)}
        found: list[str] = []
        for user in sorted(matches, key=matches.__getitem__):
            if state.knows(profile := state.profile(user)) and not profile.private and profile.id == user:
                found.append(user)
            if len(found) == n:
                break
        return found, degraded

    @cached_property
    def _item_keys(self) -> list[tuple[_Key, int]]:
        data = self._data
        order = np.argsort(-data.popularity, kind="stable").tolist()
        return [(_key(data.titles[item] or "", data.items[item]), item) for item in order]

    @cached_property
    def _user_keys(self) -> list[tuple[_Key, str]]:
        ids = (self._data.users[user] for user in np.argsort(-self._data.activity, kind="stable").tolist())
        return [(_key(id_), id_) for id_ in ids]


def _is_in(wanted: _Key, key: _Key) -> bool:
    """A match that ignores spaces must start with a word, or "gone" would find "Ring One"."""
    return wanted.folded in key.folded or _starts_word(wanted.plain, key)


def _starts_word(plain: str, key: _Key) -> bool:
    if not plain or plain not in key.plain:
        return False
    words = _SEPARATORS.split(key.folded.replace("\n", " \n "))
    return any(key.plain.startswith(plain, start) for start in accumulate(map(len, words), initial=0))


def _rank(wanted: _Key, key: _Key) -> int:
    """At each level, a name with the punctuation that was typed comes before one without."""
    if not wanted.folded or wanted.folded in key.folded.split("\n"):
        return 0
    if wanted.plain and wanted.plain in key.plain.split("\n"):
        return 1
    if wanted.folded not in key.folded:
        return 3
    return 2 if f" {wanted.folded}" in " " + key.folded.replace("\n", " ") or _starts_word(wanted.plain, key) else 4


def _key(*names: str) -> _Key:
    folded = "\n".join(map(_folded, names))
    return _Key(folded, _SEPARATORS.sub("", folded))


def _folded(text: str) -> str:
    """Without case or accents, and with Latin letters in ASCII."""
    parts = normalised("NFKD", text).casefold()
    if not parts.isascii():
        bare = "".join(part for part in parts if not unicodedata.combining(part))
        parts = _SPECIAL_LATIN.sub(lambda letters: anyascii(letters[0]).lower() or letters[0], bare)
    return " ".join(parts.split())
