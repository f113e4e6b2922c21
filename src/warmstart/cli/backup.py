from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from warmstart.cli.opening import ModelPath, Store
from warmstart.cli.shared import STORE_VARIABLE
from warmstart.cli.terminal import tell
from warmstart.persistence import backup as backups

_TARGET_HELP = "An empty SQLite file or PostgreSQL database. By default, MODEL's path with .db added."


def backup(
    path: ModelPath, folder: Annotated[Path, Argument(help="A new or empty folder.")], store: Store = None
) -> None:
    """Copy a model and its store to a folder. The service may go on taking events meanwhile."""
    name = backups.back_up(path, folder, store)
    tell(f"Wrote {folder}, with the store {name}." if name else f"Wrote {folder}. The model has no store.")


def restore(
    folder: Annotated[Path, Argument(help="A folder written by `warmstart backup`.")],
    path: Annotated[Path, Argument(metavar="MODEL", help="The model file to write.")],
    store: Annotated[str | None, Option(metavar="URL", envvar=STORE_VARIABLE, help=_TARGET_HELP)] = None,
) -> None:
    """Put a backup's model and store back."""
    name = backups.restore(folder, path, store)
    tell(f"Wrote {path} and the store {name}. Send any later erasures again." if name else f"Wrote {path}.")
