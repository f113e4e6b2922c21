"""What a list and its reasons may reveal about the asker's friends."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from warmstart.arrays import Array, Arrays


@dataclass(frozen=True, eq=False)
class Privacy:
    min_friends: int = 1
    """With fewer usable friends than this, a query's friends are ignored."""
    name_friends: bool = True
    """Whether a reason gives friends' IDs, or only their number."""
    private: Array = field(default_factory=lambda: np.empty(0, np.int32))
    """Sorted users who get lists, but count as nobody's friend."""

    def allowed(self, friends: Array, usable: Array) -> Array:
        """A mask of the friends who may be used, among those who could be."""
        if len(self.private):
            usable = usable & ~np.isin(friends, self.private)
        return usable & (np.count_nonzero(usable) >= self.min_friends)

    def describe(self) -> dict[str, Any]:
        return {"min_friends": self.min_friends, "name_friends": self.name_friends, "private_users": len(self.private)}

    def to_arrays(self) -> Arrays:
        return {"private": self.private} if len(self.private) else {}

    @classmethod
    def from_stored(cls, description: Mapping[str, Any], arrays: Mapping[str, Array]) -> Self:
        settings = OPEN.describe() | dict(description)
        return cls(settings["min_friends"], settings["name_friends"], arrays.get("private", OPEN.private))


OPEN = Privacy()
