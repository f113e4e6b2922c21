"""The options that several commands have in common."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from warmstart.cli.terminal import tell, waiting
from warmstart.data.dataset import Dataset
from warmstart.data.io.columns import ROLES
from warmstart.errors import WarmstartError
from warmstart.models.registry import parse_assignments
from warmstart.persistence.location import Location

if TYPE_CHECKING:
    from warmstart.persistence.store.store import Store

STORE_VARIABLE = "WARMSTART_STORE"
_COLUMN_HELP = f"Name a column; repeatable. Roles: {', '.join(ROLES)}."

Models = Annotated[
    list[str] | None,
    Option(
        "--model", metavar="NAME...", help="Names from `warmstart models`, NAME:KEY=VALUE, or package.module:Class."
    ),
]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="An option, for the models that have it; repeatable.")
]
EventWeights = Annotated[
    list[str] | None,
    Option("--event", metavar="NAME=WEIGHT", help="A type's weight, or another type to take it for; repeatable."),
]
Config = Annotated[Path | None, Option(metavar="FILE", help="The file of tuned options that `warmstart tune` writes.")]
Device = Annotated[str, Option(help="Where torch trains, such as cuda.")]
Threads = Annotated[
    int | None,
    Option(min=1, help="By default, all the cores that this process may use; on a cluster, one for each task."),
]
Cluster = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Share the work out on this Dask scheduler, or with `local`, among processes here."),
]
PROTOCOL_HELP = (
    "replay (the default where there are times), newcomers (the default otherwise), holdout, time, paper, activity, "
    "extreme, cold-items, extrinsic, extrinsic-items or intrinsic."
)


_INTERACTIONS_HELP = "Rows of user and item: a file, a folder or pattern of parts, or DATABASE#TABLE."
_DATASET_HELP = "INTERACTIONS is the folder of lastfm, librarything, epinions, yelp, movielens or moocs, as published."


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    items: Annotated[
        str | None, Option(metavar="PATH", help="Rows of item, title and attributes, such as a category.")
    ] = None
    min_rating: Annotated[float | None, Option(help="A lower rating is a dislike. By default the scale decides.")] = (
        None
    )
    events: EventWeights = None
    all_likes: Annotated[bool, Option("--all-likes", help="Count every row as a like, whatever it says.")] = False
    columns: Annotated[list[str] | None, Option("--column", metavar="ROLE=NAME", help=_COLUMN_HELP)] = None
    no_header: Annotated[bool, Option("--no-header", help="Read text files without a header by position.")] = False
    separator: Annotated[str | None, Option(help="The field separator, if it is missed; \\t is a tab.")] = None
    encoding: Annotated[str, Option(help="The encoding of text files.")] = "utf-8"
    quoting: Annotated[bool | None, Option(help='Whether " quotes values in text files, if that is in doubt.')] = None

    def arguments(self) -> dict[str, Any]:
        """These are the ones that `Dataset.load` and `Dataset.empty` share."""
        return {
            "min_rating": self.min_rating,
            "event_weights": parse_assignments(self.events or [], "--event"),
            "all_likes": self.all_likes,
            "columns": parse_assignments(self.columns or [], "--column"),
            "header": not self.no_header,
            "separator": "\t" if self.separator == "\\t" else self.separator,
            "encoding": self.encoding,
            "quoting": self.quoting,
        }


@dataclass(frozen=True)
class FileOptions(ReadOptions):
    interactions: Annotated[str, Argument(help=_INTERACTIONS_HELP)]
    time_format: Annotated[str | None, Option(help="How times are written, if in doubt: %d/%m/%Y, say.")] = None

    def load(self) -> Dataset:
        return _told(self._read())

    def given_besides(self, *names: str) -> list[str]:
        """The flags that were given, of the options without these names."""
        given = (each.name for each in fields(self) if getattr(self, each.name) != each.default)
        return [
            f"--{name.replace('columns', 'column').replace('events', 'event').replace('_', '-')}"
            for name in given
            if name not in names
        ]

    def _read(self) -> Dataset:
        return self._read_files(None, None, False)

    @waiting("reading the data")
    def _read_files(self, friends: str | None, users: str | None, directed: bool) -> Dataset:
        return Dataset.load(
            self.interactions,
            friends,
            self.items,
            users=users,
            directed=directed,
            time_format=self.time_format,
            **self.arguments(),
        )


@dataclass(frozen=True)
class DataOptions(FileOptions):
    friends: Annotated[str | None, Option(metavar="PATH", help="Rows of user and friend.")] = None
    users: Annotated[str | None, Option(metavar="PATH", help="Rows of user and attributes, such as a country.")] = None
    directed: Annotated[bool, Option("--directed", help="A user names a friend, and not the reverse.")] = False
    dataset: Annotated[str | None, Option(metavar="NAME", help=_DATASET_HELP)] = None
    store: Annotated[
        str | None, Option(metavar="URL", envvar=STORE_VARIABLE, help="Add the events in this store to the files.")
    ] = None
    until: Annotated[str | None, Option(metavar="TIME", help="Hold back the store's later additions.")] = None

    def load_with(self, store: "Store | None") -> Dataset:
        return _told(self._read_with(store))

    def _read(self) -> Dataset:
        if self.store is None:
            return self._read_with(None)
        from warmstart.persistence.store.store import Store

        return self._read_with(Store(Location.parse(self.store), create=False))

    def _read_with(self, store: "Store | None") -> Dataset:
        if self.until is not None and store is None:
            raise WarmstartError("--until applies to a store's events. Give --store, or leave it out.")
        data = (
            self._read_files(self.friends, self.users, self.directed)
            if self.dataset is None
            else self._published(self.dataset)
        )
        return data if store is None else data.with_events_of(store, self.until)

    def _published(self, name: str) -> Dataset:
        from warmstart import datasets

        if flags := self.given_besides("interactions", "dataset", "min_rating", "all_likes", "store", "until"):
            raise WarmstartError(f"--dataset settles how its files are read. Leave {flags[0]} out.")
        return datasets.load(name, self.interactions, min_rating=self.min_rating)


def _told(data: Dataset) -> Dataset:
    for note in data.notes:
        tell(note)
    return data


def with_data_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of a command's first parameter in its place."""
    first, *own = inspect.signature(command).parameters.values()
    shared = inspect.signature(first.annotation).parameters

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        command(first.annotation(**{name: arguments.pop(name) for name in shared}), **arguments)

    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *shared.values())]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
