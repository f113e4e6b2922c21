"""The options of the commands that read a model file."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from warmstart.cli.shared import STORE_VARIABLE
from warmstart.cli.terminal import waiting
from warmstart.persistence import modelfile
from warmstart.persistence.link import StoreLinks
from warmstart.recommender import Recommender
from warmstart.saving import restore

ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A file written by `warmstart fit`.")]
OwnModel = Annotated[str | None, Option("--model", help="package.module:Class, if the file holds a model of your own.")]
Store = Annotated[
    str | None,
    Option(
        metavar="URL",
        envvar=STORE_VARIABLE,
        help="The SQLite file or PostgreSQL database of events. By default, the one that the model belongs to.",
    ),
]
NewStore = Annotated[
    bool,
    Option(
        "--new-store",
        help="Go on even if the store is missing or is not the model's own, whose erasures are then lost.",
    ),
]
Where = Annotated[
    list[str] | None,
    Option(metavar="NAME=VALUE", help="Only items with this value, or one of several. Also !=, >= and <=."),
]


def open_model(
    path: Path, model: str | None, store: str | None, new_store: bool, *, writes: bool = False
) -> Recommender:
    """A mistyped path must not pass for an empty store, so none is made unasked."""
    with waiting("reading the model"):
        manifest, arrays = modelfile.read_model(path)
    recommender, links = Recommender(restore(path, manifest, arrays, model)), StoreLinks(path, manifest)
    if (opened := links.open(store, new=new_store, create=False)) is not None:
        if writes or new_store:
            links.record(opened)
        with waiting("reading the store"):
            recommender.state.follow(opened, adopt=writes or new_store)
    return recommender
