"""Hiding users, rebuilding the signals without them, and letting them sign up again."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from warmstart.arrays import Array, Sparse, row, row_sizes, without_rows
from warmstart.data.dataset import Dataset
from warmstart.data.splits import unfriend
from warmstart.models.ranker.neighbours import Asker
from warmstart.models.ranker.rows import distinct
from warmstart.models.ranker.signals import Signals

KINDS = ONE_FRIEND, FEW_FRIENDS, ALL_FRIENDS, BOTH, FEW_ITEMS, LONG_HISTORY = (
    "one friend",
    "three friends",
    "all friends",
    "friends and items",
    "a few items",
    "a long history",
)
# More would make the rebuilt signals unlike those of the whole data.
HIDDEN_SHARE, MOST_HIDDEN = 0.12, 1500
MOST_HELD_OUT, MOST_TEACHERS = 600, 1000
# With fewer users than this, nothing is learned: the ranker would only fit their quirks.
FEWEST_USERS = 100
# Users with fewer items than this teach less, and are replayed last.
TELLING = 5


class Episode(NamedTuple):
    kind: str
    asker: Asker
    answers: Array
    """The items that the user did not name."""


class Cast(NamedTuple):
    """Three groups of users, who have none in common."""

    held_out: Array
    likeness: Array
    """Teach who is like whom. They are never replayed for the ranker, since that would shape their own features."""
    folds: list[Array]


def cast(data: Dataset, episodes: int, rounds: int, rng: np.random.Generator) -> Cast | None:
    eligible = rng.permutation(np.flatnonzero(data.activity >= 2))
    if len(eligible) < FEWEST_USERS:
        return None
    size = min(MOST_HIDDEN, int(HIDDEN_SHARE * len(eligible)))
    held_out, rest = np.split(eligible, [min(MOST_HELD_OUT, size)])
    rest = rest[np.argsort(rng.exponential(size=len(rest)) / np.minimum(data.activity[rest], TELLING) ** 3)]
    likeness, rest = np.split(rest, [min(MOST_TEACHERS, size)])
    # A user without friends has two episodes, and one with friends five.
    counts = np.cumsum(np.where(row_sizes(data.friends)[rest] > 0, 5, 2))
    folds: list[Array] = []
    for played in range(rounds):
        if users := int(np.searchsorted(counts, episodes - played * counts[-1], side="right")):
            # Each fold costs a rebuild, so large data has larger ones.
            largest = max(size, int(HIDDEN_SHARE / 4 * len(eligible)))
            folds += np.array_split(rng.permutation(rest[:users]), -(-users // largest))
    return Cast(held_out, likeness, folds)


@dataclass(frozen=True, eq=False)
class Stage:
    data: Dataset
    words: Sparse
    dim: int

    def signals_without(self, users: Array, rng: np.random.Generator) -> Signals:
        data = self.data
        others = without_rows(data.interactions, users)
        return Signals.of(
            replace(data.restricted_to(others), friends=unfriend(data.friends, users)), self.words, self.dim, rng
        )

    def episodes(self, users: Array, signals: Signals, rng: np.random.Generator) -> Iterator[Episode]:
        for user in users.tolist():
            friends = row(self.data.friends, user)
            friends, items = friends[signals.people.activity[friends] > 0], int(self.data.activity[user])
            for kind, friends_named, items_named in _sign_ups(len(friends), items, rng):
                named, answers = np.split(self._in_order(user, rng), [min(items_named, items - 1)])
                named = named[signals.stock.popularity[named] > 0]
                yield Episode(kind, Asker(distinct(rng.permutation(friends)[:friends_named]), distinct(named)), answers)

    def _in_order(self, user: int, rng: np.random.Generator) -> Array:
        """As the user came by them, where that is known."""
        matrix, times = self.data.interactions, self.data.times
        entries = rng.permutation(np.arange(matrix.indptr[user], matrix.indptr[user + 1]))
        items: Array = matrix.indices[
            entries if times is None else entries[times.values[entries].argsort(kind="stable")]
        ]
        return items


def _sign_ups(friends: int, items: int, rng: np.random.Generator) -> Iterator[tuple[str, int, int]]:
    """Each kind of query, and how many friends and items it names."""

    def one_of(*choices: int) -> int:
        return choices[rng.integers(len(choices))]

    yield FEW_ITEMS, 0, one_of(1, 3, 3, 5)
    yield LONG_HISTORY, one_of(0, *[friends] * 4), max(1, int(items * rng.uniform(0.5, 0.9)))
    if friends:
        yield ONE_FRIEND, 1, 0
        yield (FEW_FRIENDS, 3, 0) if friends > 3 and rng.random() < 1 / 3 else (ALL_FRIENDS, friends, 0)
        yield BOTH, one_of(1, 3, *[friends] * 4), one_of(1, 3, 3, 5)
