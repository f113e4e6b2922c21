"""What a list and its reasons may reveal about the asker's friends."""

from dataclasses import dataclass, field

from warmstart.arrays import NO_INDICES, Array


@dataclass(frozen=True, eq=False)
class Privacy:
    min_friends: int = 1
    """With fewer usable friends than this, a query's friends are ignored."""
    name_friends: bool = False
    """Whether people's items are public, so that a reason may name friends, and a list may show their rare items."""
    private: Array = field(default_factory=NO_INDICES.copy)
    """Users who count as nobody's friend."""
    erased: Array = field(default_factory=NO_INDICES.copy)
    """Those of them who have asked to be forgotten."""


DEFAULT_PRIVACY = Privacy()
