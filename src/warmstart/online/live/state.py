"""Who has what, who knows whom and what is trending, as arrays that an event changes in about constant time."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import numpy as np

from warmstart.arrays import Array, Sparse, binary, grown
from warmstart.compute.locks import SharedLock
from warmstart.compute.threads import in_blocks
from warmstart.data.dataset import Dataset
from warmstart.data.views import PairStates
from warmstart.events import EARLIEST
from warmstart.kernels.adjacency import paced_entries
from warmstart.online.live.adjacency import BLOCK, Adjacency, Bipartite, Entries
from warmstart.online.live.clock import DATED, NOW, SECOND, SESSION, Clock, scrambled
from warmstart.online.live.trends import EventStream, learn_half_life

VALUES = STRENGTH, TYPE, VISITS, SECONDS = range(4)
"""A pair's entry has these. `SECONDS` pass between its first visit and its last."""
PACES = np.array([[5, SESSION], [15, 7 * 86400 * SECOND]])
"""A person's likes count in full towards trends up to so many in an hour and in a week, and few do beyond that."""
FIRST_PICKS = 10
# So many events are added to the decayed counts, shared out by all-time popularity, so that old items keep an order.
PSEUDO_EVENTS = 1.0

Value = TypeVar("Value")


class LiveState:
    """Users and items are numbered as in the dataset, and later ones follow. The arrays have spare rows of zeros.

    It is a function of the standing pairs and ties alone. Change it under `lock.exclusive`, and read it under
    `lock.shared`.
    """

    def __init__(self, data: Dataset, half_life: int | None = None, clock: Clock | None = None) -> None:
        self.data, self.lock, self._memo = data, SharedLock(), dict[Hashable, Any]()
        pairs, self.shape = data.pair_states(), (len(data.users), len(data.items))
        liked, disliked = pairs.where(pairs.weights > 0), pairs.where(pairs.weights < 0)
        self.clock = clock or Clock.of(liked.first)
        self.user_hashes, self.item_hashes = (
            scrambled(np.arange(size) + (axis << 32)) for axis, size in enumerate(self.shape)
        )
        self.is_private = np.zeros(len(data.users), bool)
        likes, self.dislikes = self._entries(liked), Bipartite(self._entries(disliked), self.shape)
        self.likes = Bipartite(likes, self.shape)
        self.ties = Adjacency.of(self.symmetric_ties(data), self.user_hashes)
        """A tie counts in both directions here, since a follower is evidence of a user's taste too."""
        self.like_count, self.active_count = len(likes.rows), int(np.count_nonzero(self.activity))
        # Where the data's times say only in which order people acted, nothing is recent.
        self._trends_since = DATED if data.has_present else NOW
        self.undated_count = int(np.count_nonzero(likes.keys < self._trends_since))
        del pairs, liked, likes
        users = np.arange(len(data.users), dtype=np.int32)
        events, debuts = self._trend_events(users, np.full(len(users), DATED))
        if half_life is None:
            order = np.argsort(events[0])
            half_life = learn_half_life(events[0][order], events[1][order], self.like_count)
        self.trend, self.first_picks = EventStream(len(data.items), half_life), EventStream(len(data.items), half_life)
        nothing = events[0][:0], events[1][:0]
        self.trend.replace(nothing, events)
        self.first_picks.replace(nothing, debuts)
        del events, debuts
        self.on_build()

    @staticmethod
    def symmetric_ties(data: Dataset) -> Sparse:
        return binary(data.friends + data.friends.T) if data.directed else data.friends

    @property
    def activity(self) -> Array:
        return self.likes.by_user.sizes

    @property
    def popularity(self) -> Array:
        return self.likes.by_item.sizes

    def memo(self, name: Hashable, compute: Callable[[], Value]) -> Value:
        """The value is kept until the state next changes."""
        if (value := self._memo.get(name)) is None:
            value = self._memo[name] = compute()
        return value

    def expected_counts(self, items: Array, life: float = 1.0) -> tuple[Array, float]:
        """Return the items' decayed counts and the total. Undated likes fill the decay where events do not."""
        prior, total = self.memo(("totals", life), lambda: self._prior_and_total(life))
        counts = self.popularity.take(items).astype(np.float32) * (prior / max(1, self.like_count))
        return counts + self.trend.decayed(items, (life,))[0], total

    def _prior_and_total(self, life: float) -> tuple[float, float]:
        sizes = self.trend.size, self.trend.size + self.undated_count
        dated, filled = (float(self.trend.totals((life,), size)[0]) for size in sizes)
        return filled - dated + PSEUDO_EVENTS, filled + PSEUDO_EVENTS

    @property
    def trending(self) -> Array:
        """Each item's number of users, had all the likes been shared out as the recent ones are."""

        def compute() -> Array:
            if not self.trend.size:
                return self.popularity.astype(np.float32)
            counts, total = self.expected_counts(np.arange(self.shape[1], dtype=np.int32))
            return counts * np.float32(self.like_count / total)

        return self.memo("trending", compute)

    def reserve(self, users: int, items: int) -> None:
        """Make room for this many."""
        if users <= self.shape[0] and items <= self.shape[1]:
            return
        users, items = (
            have if need <= have else need * 9 // 8 + 16 for need, have in zip((users, items), self.shape, strict=True)
        )
        self.shape = users, items
        self.user_hashes, self.is_private = grown(self.user_hashes, users), grown(self.is_private, users)
        self.item_hashes = grown(self.item_hashes, items)
        for pairs in (self.likes, self.dislikes):
            pairs.resize(self.shape)
        self.ties.resize((users, users))
        self.trend.resize(items)
        self.first_picks.resize(items)
        self.on_resize()
        self._memo = {}

    def set_pairs(self, pairs: PairStates) -> None:
        """What is said of each pair replaces all that was known of it."""
        if len(self.dislikes.by_user.columns) or (pairs.weights < 0).any():
            old = self.dislikes.by_user.entries(pairs.users, pairs.items)
            self.dislikes.replace(old, self._entries(pairs.take(pairs.weights < 0)))
        old, new = self.likes.by_user.entries(pairs.users, pairs.items), self._entries(pairs.take(pairs.weights > 0))
        users, since = self._earliest_changes(old, new)
        before, was_active = self._trend_events(users, since), np.count_nonzero(self.activity[users])
        self.likes.replace(old, new)
        for stream, *change in zip(
            (self.trend, self.first_picks), before, self._trend_events(users, since), strict=True
        ):
            stream.replace(*change)
        self.active_count += int(np.count_nonzero(self.activity[users]) - was_active)
        self.like_count += len(new.rows) - len(old.rows)
        self.undated_count += int((new.keys < self._trends_since).sum() - (old.keys < self._trends_since).sum())
        self.on_change(users, old, new)
        self._memo = {}

    def set_ties(self, users: Array, others: Array, holds: Array) -> None:
        """Each pair of people is named once, in either order."""
        rows, columns, holds = np.append(users, others), np.append(others, users), np.tile(holds, 2)
        self.ties.remove(rows, columns)
        keys, values = self.user_hashes[columns].astype(np.int64), np.empty((len(rows), 0), np.float32)
        self.ties.insert(Entries(rows, columns, keys, values).take(holds))
        self.on_change(np.unique(rows), None, None)
        self._memo = {}

    def set_descriptions(self, items: Array, descriptions: Sequence[tuple[str, list[str]]]) -> None:
        """A model that reads titles and attributes extends this."""
        self._memo = {}

    def set_profiles(self, users: Array, labels: Sequence[list[str]]) -> None:
        """A model that reads users' attributes keeps them here."""

    def on_build(self) -> None:
        """A model that keeps arrays of its own makes them here, and keeps them up to date in the next two."""

    def on_resize(self) -> None: ...

    def on_change(self, users: Array, old: Entries | None, new: Entries | None) -> None:
        """These users' items or ties have changed. The entries are the likes that were replaced, and by what."""

    def strengths(self, pairs: PairStates) -> Array:
        """How strong each like or dislike is."""
        return np.asarray(np.abs(pairs.weights))

    def _entries(self, pairs: PairStates) -> Entries:
        keys, values = np.empty(len(pairs.users), np.int64), np.empty((len(pairs.users), len(VALUES)), np.float32)

        def fill(part: slice) -> None:
            some, own = pairs.take(part), values[part]
            keys[part] = self.clock.keys(some.first, self.user_hashes[some.users], self.item_hashes[some.items])
            own[:, STRENGTH], own[:, TYPE], own[:, VISITS] = self.strengths(some), some.types, some.visits
            own[:, SECONDS] = np.where(some.first > EARLIEST, some.last - some.first, 0) / 1e6

        in_blocks(fill, len(keys), BLOCK)
        return Entries(pairs.users, pairs.items, keys, values)

    def _earliest_changes(self, old: Entries, new: Entries) -> tuple[Array, Array]:
        """Return the users who gain, lose or move a like, and the earliest key of that. A repeat moves nothing."""
        rows, columns, keys = (np.append(*each) for each in zip(old[:3], new[:3], strict=True))
        order = np.lexsort((columns, keys, rows))
        rows, columns, keys = rows[order], columns[order], keys[order]
        is_twin = np.append(False, (rows[1:] == rows[:-1]) & (keys[1:] == keys[:-1]) & (columns[1:] == columns[:-1]))[
            : len(rows)
        ]
        moved = ~(is_twin | np.roll(is_twin, -1))
        users, firsts = np.unique(rows[moved], return_index=True)
        return users, keys[moved][firsts]

    def _trend_events(self, users: Array, since: Array) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
        """Return the keys and items of these users' likes that count towards trends, and of their first picks."""
        lists, since = self.likes.by_user, since.clip(self._trends_since, NOW)
        entries, ranks = paced_entries(lists.starts, lists.sizes, lists.keys, users, since, PACES)
        debuts = entries[ranks < FIRST_PICKS]
        return (lists.keys[entries], lists.columns[entries]), (lists.keys[debuts], lists.columns[debuts])
