"""The options that `fit`, `evaluate` and `tune` have in common."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from warmstart.cli.terminal import tell
from warmstart.data.columns import ROLES
from warmstart.data.dataset import Dataset
from warmstart.errors import WarmstartError
from warmstart.models.registry import parse_assignments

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
    "newcomers (the default), holdout, time, paper, activity, extreme, cold-items, extrinsic, extrinsic-items "
    "or intrinsic."
)


@dataclass(frozen=True)
class DataOptions:
    interactions: Annotated[Path, Argument(help="Rows of user and item: delimited text, Parquet or JSON Lines.")]
    friends: Annotated[Path | None, Option(help="Rows of user and friend.")] = None
    items: Annotated[Path | None, Option(help="Rows of item, title and attributes, such as a category.")] = None
    directed: Annotated[bool, Option("--directed", help="A user names a friend, and not the reverse.")] = False
    min_rating: Annotated[float | None, Option(help="Learn only from rows rated at least this.")] = None
    columns: Annotated[list[str] | None, Option("--column", metavar="ROLE=NAME", help=_COLUMN_HELP)] = None
    no_header: Annotated[bool, Option("--no-header", help="Read text files without a header by position.")] = False
    separator: Annotated[str | None, Option(help="The field separator, if it is missed; \\t is a tab.")] = None
    encoding: Annotated[str, Option(help="The encoding of text files.")] = "utf-8"
    quoting: Annotated[bool | None, Option(help='Whether " quotes values in text files, if that is in doubt.')] = None
    time_format: Annotated[str | None, Option(help="How times are written, if in doubt: %d/%m/%Y, say.")] = None
    store: Annotated[
        str | None, Option(metavar="URL", envvar=STORE_VARIABLE, help="Add the events in this store to the files.")
    ] = None
    until: Annotated[str | None, Option(metavar="TIME", help="Hold back the store's later additions.")] = None

    def load(self) -> Dataset:
        if self.until is not None and self.store is None:
            raise WarmstartError("--until applies to a store's events. Give --store, or leave it out.")
        data = Dataset.load(
            self.interactions,
            self.friends,
            self.items,
            directed=self.directed,
            min_rating=self.min_rating,
            columns=parse_assignments(self.columns or [], "--column"),
            header=not self.no_header,
            separator="\t" if self.separator == "\\t" else self.separator,
            encoding=self.encoding,
            quoting=self.quoting,
            time_format=self.time_format,
        )
        if self.store is not None:
            data = data.with_events(self.store, until=self.until)
        for note in data.notes:
            tell(note)
        return data

    def protect_from(self, output: Path, *other_inputs: Path | None) -> None:
        store = None if self.store is None else Path(self.store.removeprefix("sqlite:///"))
        for source in (self.interactions, self.friends, self.items, store, *other_inputs):
            if source is not None and source.exists() and output.exists() and source.samefile(output):
                raise WarmstartError(f"{output} is one of the input files, and would be lost. Choose another path.")


def with_data_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of `DataOptions` in place of a command's first parameter."""
    shared = inspect.signature(DataOptions).parameters
    _, *own = inspect.signature(command).parameters.values()

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        command(DataOptions(**{name: arguments.pop(name) for name in shared}), **arguments)

    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *shared.values())]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
