"""Holding out part of a dataset, and the queries that are to find it."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from warmstart.arrays import Array, Sparse, binary, keep_entries, row_numbers, row_sizes
from warmstart.data.dataset import Dataset

NAMED_ITEMS = 3
HIDDEN_SHARE = 0.2
KNOWN_USER = "known user"


@dataclass(frozen=True, eq=False)
class HeldOutQueries:
    """Queries of one kind, a row each, with the relevant items that each should find. A new user's index is -1."""

    users: Array
    friends: Sparse
    history: Sparse
    relevant: Sparse

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, rows: Array | slice) -> "HeldOutQueries":
        return HeldOutQueries(self.users[rows], self.friends[rows], self.history[rows], self.relevant[rows])


@dataclass(frozen=True, eq=False)
class SampledNegatives:
    """Known users, each with a row of negatives that ends in their held-out item, so that it loses any tie."""

    users: Array
    items: Array


@dataclass(frozen=True, eq=False)
class Holdout:
    train: Dataset
    """It has the same users and items as the whole dataset, so indices carry over."""
    queries: dict[str, HeldOutQueries]
    """The keys are scenarios. One that the data cannot fill is absent."""


def hold_out(
    data: Dataset, rng: np.random.Generator, newcomers: int, known: int, keep: Sparse | None = None
) -> Holdout:
    """Hide up to `newcomers` users whole, and a fifth of the items of up to `known` others.

    Who is hidden does not depend on the friendships. Pairs in `keep` are never held out.
    """
    hideable = data.interactions if keep is None else binary(data.interactions - keep)
    eligible = rng.permutation(np.flatnonzero((data.activity >= 2) & (row_sizes(hideable) > 0)))
    # Someone with a pair that must be kept cannot be hidden whole.
    hidden_users = eligible[row_sizes(hideable)[eligible] == data.activity[eligible]][:newcomers]
    known_users = eligible[~np.isin(eligible, hidden_users)][:known]

    quota = np.zeros(len(data.users), np.int64)
    quota[known_users] = np.maximum(1, HIDDEN_SHARE * data.activity[known_users])
    quota[hidden_users] = data.activity[hidden_users]
    hidden = sample_rows(hideable, quota, rng)
    train = replace(
        data.restricted_to(binary(data.interactions - hidden)), friends=unfriend(data.friends, hidden_users)
    )

    no_friends = sp.csr_array((len(known_users), len(data.users)), dtype=np.float32)
    no_history = sp.csr_array((len(known_users), len(data.items)), dtype=np.float32)
    queries = _newcomer_queries(data.friends[hidden_users], hidden[hidden_users], train, rng)
    queries[KNOWN_USER] = HeldOutQueries(known_users, no_friends, no_history, hidden[known_users])
    return Holdout(train, {name: group for name, group in queries.items() if len(group)})


def _newcomer_queries(
    friends: Sparse, items: Sparse, train: Dataset, rng: np.random.Generator
) -> dict[str, HeldOutQueries]:
    no_user = np.full(items.shape[0], -1)
    # Only users with two items can be hidden, but they name no more than the median user has.
    most = min(NAMED_ITEMS, int(np.median(train.activity[train.activity > 0])))
    named = sample_rows(items, np.minimum(most, row_sizes(items) - 1), rng)
    rest = binary(items - named)
    friends = keep_entries(friends, train.activity[friends.indices] > 0)
    one_friend = sample_rows(friends, np.ones_like(no_user), rng)
    social = np.flatnonzero(row_sizes(friends))
    no_friends, no_history = sp.csr_array(friends.shape, dtype=np.float32), sp.csr_array(items.shape, dtype=np.float32)
    return {
        "1 friend": HeldOutQueries(no_user, one_friend, no_history, items)[social],
        "all friends": HeldOutQueries(no_user, friends, no_history, items)[social],
        f"friends + {NAMED_ITEMS} items": HeldOutQueries(no_user, friends, named, rest)[social],
        f"{NAMED_ITEMS} items": HeldOutQueries(no_user, no_friends, named, rest),
    }


def unfriend(friends: Sparse, users: Array) -> Sparse:
    """Return the graph without any tie to or from `users`."""
    present = ~np.isin(np.arange(friends.shape[0]), users)
    return keep_entries(friends, np.repeat(present, row_sizes(friends)) & present[friends.indices])


def places_in_rows(matrix: Sparse, rng: np.random.Generator, times: Array | None = None) -> Array:
    """Return each entry's rank in its row, from 0: by time, with unknown times last, and otherwise at random."""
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
