from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from warmstart.cli.shared import ReadOptions, Settings, with_data_options
from warmstart.cli.terminal import tell
from warmstart.data.dataset import Dataset
from warmstart.errors import WarmstartError
from warmstart.models.fitting import fit_model
from warmstart.models.registry import DEFAULT_MODEL, choose_model, parse_assignments
from warmstart.persistence import modelfile
from warmstart.persistence.files import check_writable
from warmstart.recommender import Recommender


@with_data_options
def init(
    source: ReadOptions,
    path: Annotated[Path, Argument(metavar="MODEL", help="The model file to write.")],
    settings: Settings = None,
    directed: Annotated[bool, Option("--directed", help="A user names a friend, and not the reverse.")] = False,
    seed: Annotated[int, Option(help="The same data, options and seed give the same lists.")] = 0,
) -> None:
    """Make a model that knows no interaction yet. When it is served, it learns from events and refits itself."""
    choice = choose_model(DEFAULT_MODEL, parse_assignments(settings or [], "--set"))
    check_writable(path, modelfile.MODEL)
    if path.exists() and path.stat().st_size:
        raise WarmstartError(f"{path} exists, and what it has learned would be lost. Name a new file, or delete it.")
    data = Dataset.empty(source.items, directed=directed, **source.arguments())
    Recommender(fit_model(data, choice, seed, "cpu", None)).save(path)
    for note in data.notes:
        tell(note)
    tell(f"Wrote {path}, with {len(data.items):,} items. Now run `warmstart serve` on it.")
