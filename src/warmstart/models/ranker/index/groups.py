"""Who is in each group of users, as of now."""

from collections.abc import Sequence

import numpy as np

from warmstart.arrays import Array, from_rows, row_numbers
from warmstart.models.ranker.profiles import ProfileModel
from warmstart.online.live.adjacency import Bipartite, Entries


class GroupIndex:
    def __init__(self, model: ProfileModel, users: int) -> None:
        self.model, self._numbers = model, dict[tuple[int, str], int]()
        self._members = Bipartite(self._entries(np.empty(0, np.int32), [], np.empty(0, np.uint32)), (users, 0))

    def members(self, group: tuple[int, str]) -> Array:
        """They are in a fixed random order."""
        return self._members.by_item.row(self._numbers.get(group, -1))

    def assign(self, users: Array, labels: Sequence[Sequence[str]], hashes: Array) -> None:
        """`hashes` has one for each user of the state."""
        new, by_user = self._entries(users, labels, hashes), self._members.by_user
        self._members.resize((len(hashes), len(self._numbers)))
        groups = np.concatenate([np.empty(0, np.int32), *map(by_user.row, users[by_user.sizes[users] > 0].tolist())])
        self._members.replace(by_user.entries(np.repeat(users, by_user.sizes[users]), groups), new)

    def _entries(self, users: Array, labels: Sequence[Sequence[str]], hashes: Array) -> Entries:
        numbers = self._numbers
        groups = [[numbers.setdefault(key, len(numbers)) for key in self.model.groups_of(each)] for each in labels]
        matrix = from_rows(groups, len(numbers))
        rows = users[row_numbers(matrix)]
        values = np.empty((len(rows), 0), np.float32)
        return Entries(rows, matrix.indices.astype(np.int32), hashes[rows].astype(np.int64), values)
