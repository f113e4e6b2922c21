"""The dataset as callers get it: from files or frames, synthetic, or with a store's events."""

import math
import os
from collections.abc import Mapping
from dataclasses import fields, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

from warmstart.data.feedback import FeedbackRules
from warmstart.data.merging import merged
from warmstart.data.tables import Tables
from warmstart.errors import WarmstartError
from warmstart.persistence.location import Location, StoreHandle

if TYPE_CHECKING:
    from warmstart.persistence.store.store import Store


class Dataset(Tables):
    """Interactions, friendships and titles over dense indices. Make one with `load`, `empty` or `synthetic`.

    The matrices are binary SciPy CSR arrays whose rows follow `users`.
    """

    @staticmethod
    def load(
        interactions: Any,
        friends: Any = None,
        items: Any = None,
        *,
        users: Any = None,
        directed: bool = False,
        min_rating: float | None = None,
        event_weights: Mapping[str, float | str] | None = None,
        all_likes: bool = False,
        columns: Mapping[str, str] | None = None,
        header: bool = True,
        separator: str | None = None,
        encoding: str = "utf-8",
        quoting: bool | None = None,
        time_format: str | None = None,
    ) -> "Dataset":
        """Read files, folders of parts, tables of a database, pandas, Polars or Arrow frames, or SciPy matrices.

        Args:
            interactions: Rows of user and item, and perhaps a type, a time, a rating and a count.
            friends: Rows of user and friend, and perhaps a status.
            items: Rows of item and title. Other columns are attributes, such as a category, a price or a description.
            users: Rows of user and attributes, such as a country or an age, and perhaps a `private` flag.
            directed: A row says that the user trusts or follows the friend, and not the reverse.
            min_rating: An interaction that is rated under this is a dislike. By default the scale decides.
            event_weights: A weight for each type of event, such as `{"view": 0.2, "dislike": -1}`, or another type
                whose meaning it takes.
            all_likes: Count every row as a like, whatever its type or rating, unless it is under `min_rating`.
            columns: Column names by role, where they are not found by themselves: `user`, `item`, `type`, `rating`,
                `quantity`, `removed`, `time`, `friends.user`, `friends.friend`, `friends.status`, `friends.weight`,
                `friends.time`, `items.item`, `items.title`, `items.retired`, `users.user`, `users.private`, and
                `items.attributes` and `users.attributes` with commas between the names. An empty name takes no column
                for a role that needs none.
            header: False reads text files without a header by position.
            separator: The field separator of text files, where it is not found by itself.
            encoding: The encoding of text files.
            quoting: Whether `"` quotes values in text files. By default it does, unless a tab-separated file
                can only be read otherwise.
            time_format: How times are written, such as `"%d/%m/%Y"`, where that is in doubt.
        """
        # Imported here so that answering from a saved model does not pay for DuckDB.
        from warmstart.data.io.delimited import TextOptions
        from warmstart.data.io.loading import load_tables

        text = TextOptions(header, separator, encoding, quoting)
        rules = _rules(min_rating, all_likes, event_weights)
        sources = interactions, friends, items, users
        return _as_dataset(load_tables(*sources, directed, rules, columns or {}, text, time_format))

    @staticmethod
    def empty(
        items: Any = None,
        *,
        directed: bool = False,
        min_rating: float | None = None,
        event_weights: Mapping[str, float | str] | None = None,
        all_likes: bool = False,
        columns: Mapping[str, str] | None = None,
        header: bool = True,
        separator: str | None = None,
        encoding: str = "utf-8",
        quoting: bool | None = None,
    ) -> "Dataset":
        """A site that has no interaction yet, and perhaps no item. The arguments are those of `load`.

        Only `ranker` can be fitted on it. The model then follows events, and `refit` learns from them.
        """
        from warmstart.data.io.delimited import TextOptions
        from warmstart.data.io.loading import load_catalogue

        text, rules = TextOptions(header, separator, encoding, quoting), _rules(min_rating, all_likes, event_weights)
        return _as_dataset(load_catalogue(items, directed, rules, columns or {}, text))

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

        return _as_dataset(generate(users, items, items_per_user, friends_per_user, likeness, seed))

    def with_events(self, store: str | os.PathLike[str], *, until: datetime | str | float | None = None) -> "Dataset":
        """This data with a store's events: what they add, less what they remove, and without the erased users.

        Args:
            store: A SQLite file or a PostgreSQL URL, as `warmstart serve` takes.
            until: Leave out the interactions and friendships that came later. Removals and erasures always count.
        """
        from warmstart.persistence.store.store import Store

        return self.with_events_of(Store(Location.parse(store), create=False), until)

    def with_events_of(self, store: "Store", until: datetime | str | float | None) -> "Dataset":
        """Internal. As `with_events`, for a store that is open."""
        data = merged(self, store.since(0)[1], store.name, until)
        return replace(data, store=StoreHandle(store.location, store.id))


def _rules(min_rating: float | None, all_likes: bool, weights: Mapping[str, float | str] | None) -> FeedbackRules:
    if (threshold := None if min_rating is None else float(min_rating)) is not None and not math.isfinite(threshold):
        raise WarmstartError(f"--min-rating must be a finite number, not {threshold}.")
    return FeedbackRules(min_rating=threshold, all_likes=bool(all_likes)).with_weights(weights)


def _as_dataset(tables: Tables) -> Dataset:
    return Dataset(**{field.name: getattr(tables, field.name) for field in fields(tables)})
