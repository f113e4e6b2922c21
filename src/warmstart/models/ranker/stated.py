"""What a person states of themselves, a profile and interests, multiplies each item's odds."""

from typing import NamedTuple

import numpy as np

from warmstart.arrays import Array
from warmstart.caching import cached_property
from warmstart.data.attributes import attribute_name, label
from warmstart.data.words import words_in
from warmstart.models.ranker.content.terms import CATEGORY, MAX_TERMS, NUMBER, WORD
from warmstart.models.ranker.index.feature_index import FeatureIndex
from warmstart.online.live.adjacency import SparseAccumulator
from warmstart.online.live.query import LiveQuery
from warmstart.online.support import MIN_GROUP, MIN_SUPPORT_FRIENDS

MAX_MEMBERS, MAX_MEMBER_ITEMS = 1000, 150
# A profile counts half beside so many items of a history, and not at all beside ten times as many.
PROFILE_ITEMS, INTEREST_ITEMS = 4, 30
INTEREST_SHARE, FIRST_INTEREST_SHARE, SETTLED_LIKES = 0.3, 0.85, 2000
"""So much of a newcomer's picks follows from their interests alone. It is more until a site's counts have settled."""
TEXT_NAMES = "", "words", "title"
"""An interest under one of these names is no attribute's."""
RAREST_INTEREST = 0.002


class Group(NamedTuple):
    shown: str
    items: Array
    """Enough members have these."""
    log_lifts: Array
    """They are over the lift of any other item, which is `base`."""
    base: float


class StatedEvidence:
    def __init__(self, index: FeatureIndex, query: LiveQuery) -> None:
        self._index, self._query = index, query
        self._history = len(query.history.items)

    @cached_property
    def members(self) -> list[tuple[int, str, Array]]:
        """Each of the person's groups that is large enough has its attribute's number, its name and its users."""
        index, found = self._index, []
        wanted = self._query.profile if self._history < 10 * PROFILE_ITEMS else ()
        for key, shown in (index.groups.model.groups_of(wanted) if wanted else {}).items():
            users = index.groups.members(key)
            users = users[(index.activity[users] > 0) & ~index.is_private[users] & (users != self._query.user)]
            found += [(key[0], shown, users)] * (len(users) >= MIN_GROUP)
        return found

    @cached_property
    def groups(self) -> list[Group]:
        index, found = self._index, []
        for attribute, shown, users in self.members:
            # A group that is nearly everybody differs from them only by the noise of sampling it.
            weight, users = 1 - len(users) / max(1, index.active_count), users[:MAX_MEMBERS]
            counted = index.likes.by_user.scatter_add(users, np.ones((len(users), 1), np.float32), MAX_MEMBER_ITEMS)
            counts, shrinkage = counted.channel(0), index.groups.model.shrinkages[attribute]
            items = counted.columns[is_common := counts >= MIN_SUPPORT_FRIENDS]
            lifts = np.log1p(counts[is_common] * index.like_count / (shrinkage * index.popularity[items]))
            found.append(Group(shown, items, weight * lifts, -weight * np.log1p(counts.sum() / shrinkage)))
        return found

    @cached_property
    def interests(self) -> dict[tuple[str, str], Array]:
        """Each interest has its terms, with -1 for a word that no item has, unless that is half of them or more."""
        content, found = self._index.content, {}
        for name, value in self._query.interests:
            if attribute_name(name) not in (*content.attribute_names, *TEXT_NAMES):
                continue
            names = [name] if name else content.attribute_names
            own = (content.analyser.terms_of_label(label(each, value))[:1] for each in names)
            exact = (content.column(term) for terms in own for term, _ in terms if term[0] in (CATEGORY, NUMBER))
            columns = [column for column in exact if column >= 0][:1]
            columns = columns or [content.column(WORD + word) for word in dict.fromkeys(words_in(value))]
            if 2 * columns.count(-1) < len(columns):
                found[name, value] = np.array(columns, np.int32)
        return found

    def fits(self, items: Array) -> Array:
        """Return the share of each interest's terms that each item has, as interests by items."""
        lists, terms = self._index.content.of_item, self.interests.values()
        columns = np.setdiff1d(np.concatenate([*terms]), -1)
        shares = np.column_stack([np.isin(columns, each) / len(each) for each in terms])
        means = lists.gather_means(items, SparseAccumulator.of(columns, shares, lists.width), MAX_TERMS)
        return np.asarray(means * lists.sizes[items].astype(np.float32))

    @cached_property
    def log_lifts(self) -> Array | None:
        """There is one for each item, unless nothing that is stated can be used."""
        if not ((self._query.profile and self.groups) or (self._query.interests and self.interests)):
            return None
        index, lifts = self._index, np.zeros(self._index.shape[1], np.float32)
        for group in self.groups:
            lifts += np.float32(group.base)
            lifts[group.items] += group.log_lifts
        # Attributes overlap, as a region does with its country, so their lifts do not add up in full.
        lifts /= max(1, len(self.groups)) ** 0.5 * (1 + self._history / PROFILE_ITEMS)
        if self.interests:
            fits = self.fits(np.arange(index.shape[1], dtype=np.int32)) ** 3
            weights = (index.trending + 1) * index.content.is_described
            masses = (fits * weights).sum(axis=1, dtype=np.float64) / weights.sum(dtype=np.float64) + RAREST_INTEREST
            share = np.interp(index.like_count, (0, SETTLED_LIKES), (FIRST_INTEREST_SHARE, INTEREST_SHARE))
            share /= 1 + self._history / INTEREST_ITEMS
            lifts += np.log(1 - share + share * (fits / masses[:, None]).mean(axis=0))
        return lifts
