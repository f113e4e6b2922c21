"""A site's data: the log of interactions, beside the tables of users, items and friendships."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from warmstart.arrays import (
    NO_INDICES,
    Array,
    Arrays,
    Sparse,
    keep_entries,
    matrix_from_arrays,
    matrix_to_arrays,
    nest,
    row_sizes,
    unnest,
    without_rows,
)
from warmstart.caching import cached_property
from warmstart.data.attributes import Attributes
from warmstart.data.feedback import FeedbackRules
from warmstart.data.ids import IdMap, Strings
from warmstart.data.log import InteractionLog
from warmstart.data.tie_times import TieTimes
from warmstart.data.views import LogViews, PairStates, PairValues
from warmstart.events import UNTIMED, Event
from warmstart.persistence.location import StoreHandle


@dataclass(frozen=True, eq=False, repr=False)
class Tables:
    users: IdMap
    """A sorted sequence of IDs. `users.find(id)` gives an ID's index, or -1."""
    items: IdMap
    """Likewise."""
    log: InteractionLog
    """Internal. It holds every interaction, and `interactions`, `low_rated`, `times` and `weights` are views of it."""
    friends: Sparse
    """Row u holds the users whom u names. Symmetric unless `directed`."""
    titles: Strings
    """One per item, empty where there is none."""
    directed: bool = False
    """Whether a tie may go one way."""
    notes: tuple[str, ...] = ()
    """Which columns were read, and what was merged or skipped."""
    attributes: Attributes | None = None
    """From the other columns of the items table. Its form may change."""
    user_attributes: Attributes | None = None
    """Likewise, from the users table."""
    feedback: FeedbackRules = field(default_factory=FeedbackRules)
    """Internal. It says what the rows of the log mean, and later events too."""
    retired: Array = field(default_factory=NO_INDICES.copy)
    """Internal. The items table says that these items are not to be listed."""
    tie_times: TieTimes = field(default_factory=TieTimes)
    """Internal. It says when friendships began, where that is known."""
    has_present: bool = True
    """Internal. Whether queries come after the log. They do not where test users are drawn from all of its time."""
    time_fault: str | None = None
    """Internal. It says why a time column could not be read. Only what needs times raises it."""
    predates_log: bool = False
    """Internal. Whether rows come from a model file of version 1, which kept neither times nor values."""
    started_empty: bool = False
    """Internal. Whether its model was made by `init`, and so refits itself when it is served."""
    events: tuple[Event, ...] = ()
    """Internal. A model of this data starts with these events, since erasures and privacy marks must last."""
    store: StoreHandle | None = None
    """Internal. The events came from this store, to which such a model belongs."""

    @property
    def min_rating(self) -> float | None:
        """The threshold that was given, which applies to the ratings of later events too."""
        return self.feedback.min_rating

    @cached_property
    def _views(self) -> LogViews:
        return LogViews(self.log, self.feedback, (len(self.users), len(self.items)))

    @cached_property
    def interactions(self) -> Sparse:
        """Users by the items that they like."""
        return self._views.matrix(self._views.weights > 0)

    @cached_property
    def low_rated(self) -> Sparse:
        """Pairs that are disliked, or seen and not liked. They are never recommended to that user."""
        return self._views.matrix(self._views.weights <= 0)

    @cached_property
    def dislikes(self) -> Sparse:
        """The disliked pairs among those. Unlike the other matrices it holds numbers: the size of each one's weight."""
        matrix = self._views.matrix(is_disliked := self._views.weights < 0)
        matrix.data = -self._views.weights[is_disliked]
        return matrix

    @cached_property
    def types(self) -> Array | None:
        """Internal. Each liked pair's strongest type, in the order of `interactions.indices`, unless all are alike."""
        types: Array = self._views.types[self._views.weights > 0]
        return types if len(types) and types.min() < types.max() else None

    def pair_states(self) -> PairStates:
        """Internal. It tells what stands of every pair, with its times."""
        return self._views.pair_states()

    @cached_property
    def times(self) -> PairValues | None:
        """`times.values` follows `interactions.indices`: each pair's first time in seconds, with NaN for unknown."""
        return None if (values := self._views.first_times()) is None else PairValues(self.interactions, values)

    @cached_property
    def weights(self) -> PairValues | None:
        """Likewise, each pair's latest rating or play count."""
        return None if (values := self._views.last_values()) is None else PairValues(self.interactions, values)

    @cached_property
    def popularity(self) -> Array:
        """How many users have each item."""
        return np.bincount(self.interactions.indices, minlength=len(self.items)).astype(np.float32)

    @cached_property
    def activity(self) -> Array:
        """How many items each user has."""
        return row_sizes(self.interactions)

    @cached_property
    def audiences(self) -> Sparse:
        """Items by users."""
        return self.interactions.T.tocsr()

    @property
    def friendships(self) -> int:
        """How many there are. A mutual one counts once."""
        return int(self.friends.nnz if self.directed else self.friends.nnz // 2)

    def latest_tie_row(self, user: str, friend: str) -> int:
        """Internal. It is the time of the pair's latest row among the friendships, or the lowest time."""
        return (
            self.tie_times.latest_of(self.users.find(user), self.users.find(friend))
            if len(self.tie_times.pairs)
            else UNTIMED
        )

    def restricted_to(self, interactions: Sparse, low_rated: Sparse | None = None) -> Self:
        """Internal. Keep only these pairs, and by default the low-rated ones. Events go, since they tell of others."""
        log = self.log.of_pairs(interactions, self.low_rated if low_rated is None else low_rated)
        return replace(self, log=log, events=(), store=None)

    def without_users(self, users: Array) -> Self:
        """Internal. These users keep their indices, which a model's arrays follow, but lose their IDs and rows."""
        gone, friends = set(users.tolist()), without_rows(self.friends, users)
        numbers = np.arange(len(self.users), dtype=np.int32)
        return replace(
            self,
            users=IdMap.of("" if user in gone else id_ for user, id_ in enumerate(self.users)),
            log=self.log.take(np.flatnonzero(~np.isin(self.log.users, users))),
            friends=keep_entries(friends, ~np.isin(friends.indices, users)),
            tie_times=self.tie_times.renumbered(np.where(np.isin(numbers, users), -1, numbers), self.directed),
            user_attributes=self.user_attributes and self.user_attributes.without(users),
        )

    def __str__(self) -> str:
        ties = "directed ties" if self.directed else "friendships"
        dislikes = f"{self.dislikes.nnz:,} dislikes, " if self.dislikes.nnz else ""
        return (
            f"{len(self.users):,} users, {len(self.items):,} items, "
            f"{self.interactions.nnz:,} interactions, {dislikes}{self.friendships:,} {ties}"
        )

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self}>"

    def to_arrays(self) -> Arrays:
        """Internal. A model file holds the data in this form."""
        arrays = {"directed": np.array([self.directed])} | nest("friends", matrix_to_arrays(self.friends))
        if len(self.retired):
            arrays["retired"] = self.retired
        arrays |= {flag: np.array([True]) for flag in ("predates_log", "started_empty") if getattr(self, flag)}
        for name in ("users", "items", "titles", "log", "feedback", "attributes", "user_attributes", "tie_times"):
            arrays |= {} if (part := getattr(self, name)) is None else nest(name, part.to_arrays())
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """Internal. It is the inverse of `to_arrays`."""
        return cls(
            users := IdMap.from_arrays(unnest("users", arrays)),
            IdMap.from_arrays(unnest("items", arrays)),
            InteractionLog.from_arrays(unnest("log", arrays)),
            matrix_from_arrays(unnest("friends", arrays), len(users)),
            Strings.from_arrays(unnest("titles", arrays)),
            directed=bool(arrays["directed"][0]),
            attributes=Attributes.from_arrays(unnest("attributes", arrays)),
            user_attributes=Attributes.from_arrays(unnest("user_attributes", arrays)),
            feedback=FeedbackRules.from_arrays(unnest("feedback", arrays)),
            tie_times=TieTimes(**unnest("tie_times", arrays)),
            retired=arrays.get("retired", NO_INDICES),
            predates_log="predates_log" in arrays,
            started_empty="started_empty" in arrays,
        )
