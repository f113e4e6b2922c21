"""Hiding part of a dataset, and the questions whose answers were hidden."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from warmstart.arrays import Array, Sparse, binary, keep_entries, row_numbers, row_sizes
from warmstart.data.dataset import Dataset

NAMED_ITEMS = 3
HIDDEN_SHARE = 0.2
KNOWN_USER = "known user"


@dataclass(frozen=True, eq=False)
class Cases:
    """Queries of one kind, as `QueryBatch.resolve` takes them, with the items that each should find."""

    users: Array
    friends: Sparse
    history: Sparse
    truth: Sparse

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, rows: Array | slice) -> "Cases":
        return Cases(self.users[rows], self.friends[rows], self.history[rows], self.truth[rows])


@dataclass(frozen=True, eq=False)
class Sampled:
    """Known users, each with a row of negatives that ends in their hidden item, which so loses any tie."""

    users: Array
    items: Array


@dataclass(frozen=True, eq=False)
class Holdout:
    train: Dataset
    """Has the same users and items as the whole, so indices carry over."""
    cases: dict[str, Cases]
    """By scenario; one that the data cannot fill is absent."""


def hold_out(
    data: Dataset, rng: np.random.Generator, newcomers: int, known: int, keep: Sparse | None = None
) -> Holdout:
    """Hide up to `newcomers` users whole, and a fifth of the items of up to `known` others.

    Who is hidden does not depend on the friendships. Pairs in `keep` are never answers.
    """
    hideable = data.interactions if keep is None else binary(data.interactions - keep)
    eligible = rng.permutation(np.flatnonzero((data.activity >= 2) & (row_sizes(hideable) > 0)))
    # Someone with a pair that must be kept cannot play a stranger.
    strangers = eligible[row_sizes(hideable)[eligible] == data.activity[eligible]][:newcomers]
    members = eligible[~np.isin(eligible, strangers)][:known]

    quota = np.zeros(len(data.users), np.int64)
    quota[members] = np.maximum(1, HIDDEN_SHARE * data.activity[members])
    quota[strangers] = data.activity[strangers]
    hidden = sample_rows(hideable, quota, rng)
    train = replace(data.restricted_to(binary(data.interactions - hidden)), friends=unfriend(data.friends, strangers))

    no_friends = sp.csr_array((len(members), len(data.users)), dtype=np.float32)
    no_history = sp.csr_array((len(members), len(data.items)), dtype=np.float32)
    cases = _newcomer_cases(data.friends[strangers], hidden[strangers], train, rng)
    cases[KNOWN_USER] = Cases(members, no_friends, no_history, hidden[members])
    return Holdout(train, {name: group for name, group in cases.items() if len(group)})


def _newcomer_cases(friends: Sparse, items: Sparse, train: Dataset, rng: np.random.Generator) -> dict[str, Cases]:
    nobody = np.full(items.shape[0], -1)
    named = sample_rows(items, np.minimum(NAMED_ITEMS, row_sizes(items) - 1), rng)
    rest = binary(items - named)
    friends = keep_entries(friends, train.activity[friends.indices] > 0)
    inviter = sample_rows(friends, np.ones_like(nobody), rng)
    social = np.flatnonzero(row_sizes(friends))
    no_friends, no_history = sp.csr_array(friends.shape, dtype=np.float32), sp.csr_array(items.shape, dtype=np.float32)
    return {
        "1 friend": Cases(nobody, inviter, no_history, items)[social],
        "all friends": Cases(nobody, friends, no_history, items)[social],
        f"friends + {NAMED_ITEMS} items": Cases(nobody, friends, named, rest)[social],
        f"{NAMED_ITEMS} items": Cases(nobody, no_friends, named, rest),
    }


def unfriend(friends: Sparse, users: Array) -> Sparse:
    """The graph without any tie to or from `users`."""
    present = ~np.isin(np.arange(friends.shape[0]), users)
    return keep_entries(friends, present[row_numbers(friends)] & present[friends.indices])


def places_in_rows(matrix: Sparse, rng: np.random.Generator, times: Array | None = None) -> Array:
    """Each entry's place in its row, from 0: by time, with unknown times last, and otherwise at random."""
    rows = row_numbers(matrix)
    order = np.lexsort((rng.random(matrix.nnz), *(() if times is None else (times,)), rows))
    places = np.empty(matrix.nnz, np.int64)
    places[order] = np.arange(matrix.nnz) - matrix.indptr[rows]
    return places


def sample_rows(matrix: Sparse, quota: Array, rng: np.random.Generator) -> Sparse:
    """Keep a random `quota[r]` of the entries of each row r."""
    rows = row_numbers(matrix)
    shuffled = np.lexsort((rng.random(matrix.nnz), rows))
    return keep_entries(matrix, shuffled - matrix.indptr[rows] < quota[rows])
