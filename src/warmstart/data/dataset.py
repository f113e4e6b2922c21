"""Who has which items, and who is whose friend."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from warmstart.arrays import (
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
from warmstart.data.attributes import Attributes
from warmstart.data.ids import IdMap, Strings
from warmstart.data.pair_values import PairValues
from warmstart.data.times import read_times
from warmstart.errors import WarmstartError
from warmstart.events import FRIENDSHIP, INTERACTION, Fact, Ledger
from warmstart.persistence.location import Location, StoreHandle

if TYPE_CHECKING:
    from warmstart.persistence.store.facts import Store


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Interactions, friendships and titles over dense indices. Make one with `load` or `synthetic`.

    The matrices are binary SciPy CSR arrays whose rows follow `users`.
    """

    users: IdMap
    """A sorted sequence of IDs. `users.find(id)` gives an ID's index, or -1."""
    items: IdMap
    """Likewise."""
    interactions: Sparse
    """Users by items."""
    friends: Sparse
    """Row u holds the users whom u names. Symmetric unless `directed`."""
    low_rated: Sparse
    """Pairs under the rating threshold: never learned from, and never recommended to that user."""
    titles: Strings
    """One per item, empty where there is none."""
    directed: bool = False
    """Whether a tie may go one way."""
    notes: tuple[str, ...] = ()
    """Which columns were read, and what was merged or skipped."""
    times: PairValues | None = None
    """`times.values` follows `interactions.indices`, with NaN for unknown. They are not saved with a model."""
    time_fault: str | None = None
    """Internal. Why a time column could not be read. Only what needs times raises it."""
    weights: PairValues | None = None
    """Likewise, the ratings or play counts."""
    attributes: Attributes | None = None
    """From the other columns of the items table. Its form may change."""
    min_rating: float | None = None
    """The threshold, which applies to the weights of later events too."""
    _standing: tuple[Fact, ...] = ()
    """From a store: erasures, privacy and retired items, which a model fitted on this keeps."""
    _store: StoreHandle | None = None
    """That store, to which such a model belongs."""

    def __post_init__(self) -> None:
        # A dataset made by hiding some of another's interactions must not carry the hidden ones' values.
        for name, values in (("times", self.times), ("weights", self.weights)):
            if values is not None and values.pairs is not self.interactions:
                object.__setattr__(self, name, values.of(self.interactions))

    @staticmethod
    def load(
        interactions: Any,
        friends: Any = None,
        items: Any = None,
        *,
        directed: bool = False,
        min_rating: float | None = None,
        columns: Mapping[str, str] | None = None,
        header: bool = True,
        separator: str | None = None,
        encoding: str = "utf-8",
        quoting: bool | None = None,
        time_format: str | None = None,
    ) -> "Dataset":
        """Read paths, pandas, Polars or Arrow frames, or SciPy matrices.

        Args:
            interactions: Rows of user and item, and perhaps a time and a rating or count.
            friends: Rows of user and friend.
            items: Rows of item and title. Other columns are attributes, such as a category or tags.
            directed: A row says that the user trusts or follows the friend, and not the reverse.
            min_rating: Learn only from interactions rated at least this.
            columns: Column names by role, where they are not found by themselves: `user`, `item`, `rating`,
                `time`, `friends.user`, `friends.friend`, `items.item`, `items.title`, and `items.attributes` with
                commas between the names. An empty `rating`, `time` or `items.attributes` takes none.
            header: False reads text files without a header by position.
            separator: The field separator of text files, where it is not found by itself.
            encoding: The encoding of text files.
            quoting: Whether `"` quotes values in text files. By default it does, unless a tab-separated file
                can only be read otherwise.
            time_format: How times are written, such as `"%d/%m/%Y"`, where that is in doubt.
        """
        # Imported here so that answering from a saved model does not pay for DuckDB.
        from warmstart.data.io.delimited import TextOptions
        from warmstart.data.io.loading import load_dataset

        text = TextOptions(header, separator, encoding, quoting)
        return load_dataset(interactions, friends, items, directed, min_rating, columns or {}, text, time_format)

    @staticmethod
    def synthetic(
        users: int = 2000,
        items: int = 1500,
        *,
        items_per_user: float = 20,
        friends_per_user: float = 10,
        likeness: float = 0.8,
        seed: int = 0,
    ) -> "Dataset":
        """Generate a synthetic community of listeners and bands, with long-tailed degrees.

        Args:
            users: How many people.
            items: How many bands.
            items_per_user: The mean number of draws; repeats merge, so a little fewer remain.
            friends_per_user: Likewise for friendships.
            likeness: The share of friendships made within a circle of like taste. At 0, friends say nothing.
            seed: The same arguments and seed give the same community.
        """
        from warmstart.data.synthetic import generate

        return generate(users, items, items_per_user, friends_per_user, likeness, seed)

    def with_events(self, store: str | os.PathLike[str], *, until: datetime | str | float | None = None) -> "Dataset":
        """This data with a store's events: what they add, less what they remove, and without the erased users.

        Args:
            store: A SQLite file or a PostgreSQL URL, as `warmstart serve` takes.
            until: Leave out the interactions and friendships that came later. Removals and erasures always count.
        """
        from warmstart.persistence.store.facts import Store

        return self._with_events_of(Store(Location.parse(store), create=False), until)

    def _with_events_of(self, source: "Store", until: datetime | str | float | None) -> "Dataset":
        from warmstart.data.merging import merged

        (last,) = [np.inf] if until is None else read_times([until])
        if isinstance(last, str):
            raise WarmstartError(f"--until {until!r} {last}.")
        _, facts = source.since(0)
        held = {
            fact for fact in facts if fact.time > last and not fact.removed and fact.kind in (INTERACTION, FRIENDSHIP)
        }
        name = source.name if until is None else f"{source.name}, less {len(held):,} later events"
        data = merged(self, Ledger(fact for fact in facts if fact not in held), name)
        return replace(data, _store=StoreHandle(source.location, source.id))

    def restricted_to(self, interactions: Sparse, low_rated: Sparse | None = None) -> "Dataset":
        """Internal. Keep only these of its pairs, and by default all the low-rated ones. Indices stay as they are."""
        return replace(self, interactions=interactions, low_rated=self.low_rated if low_rated is None else low_rated)

    def _without(self, users: Array) -> "Dataset":
        """These users keep their indices, which a model's arrays follow, but lose their IDs and all their rows."""
        gone, friends = set(users.tolist()), without_rows(self.friends, users)
        return replace(
            self,
            users=IdMap.of("" if user in gone else id_ for user, id_ in enumerate(self.users)),
            interactions=without_rows(self.interactions, users),
            low_rated=without_rows(self.low_rated, users),
            friends=keep_entries(friends, ~np.isin(friends.indices, users)),
        )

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

    def __str__(self) -> str:
        ties = "directed ties" if self.directed else "friendships"
        return (
            f"{len(self.users):,} users, {len(self.items):,} items, "
            f"{self.interactions.nnz:,} interactions, {self.friendships:,} {ties}"
        )

    def __repr__(self) -> str:
        return f"<Dataset: {self}>"

    def to_arrays(self) -> Arrays:
        """Internal. The form that a model file holds."""
        arrays = {"directed": np.array([self.directed])}
        if self.min_rating is not None:
            arrays["min_rating"] = np.array([self.min_rating], np.float64)
        for name in ("users", "items", "titles"):
            arrays |= nest(name, getattr(self, name).to_arrays())
        for name in ("interactions", "friends", "low_rated"):
            arrays |= nest(name, matrix_to_arrays(getattr(self, name)))
        return arrays | ({} if self.attributes is None else nest("attributes", self.attributes.to_arrays()))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """Internal. The inverse of `to_arrays`."""
        users, items = IdMap.from_arrays(unnest("users", arrays)), IdMap.from_arrays(unnest("items", arrays))

        return cls(
            users,
            items,
            interactions=matrix_from_arrays(unnest("interactions", arrays), len(items)),
            friends=matrix_from_arrays(unnest("friends", arrays), len(users)),
            low_rated=matrix_from_arrays(unnest("low_rated", arrays), len(items)),
            titles=Strings.from_arrays(unnest("titles", arrays)),
            directed=bool(arrays["directed"][0]),
            attributes=Attributes.from_arrays(unnest("attributes", arrays)),
            min_rating=float(arrays["min_rating"][0]) if "min_rating" in arrays else None,
        )
