import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from warmstart import api
from warmstart.cli.describe import stage_lines
from warmstart.cli.terminal import tell
from warmstart.data.columns import ROLES
from warmstart.data.dataset import Dataset
from warmstart.errors import WarmstartError
from warmstart.files import check_writable
from warmstart.models.registry import DEFAULT_MODEL, choose_model, parse_assignments

_COLUMN_HELP = f"Name a column; repeatable. Roles: {', '.join(ROLES)}."


def fit(
    interactions: Annotated[Path, Argument(help="Rows of user and item: delimited text, Parquet or JSON Lines.")],
    out: Annotated[Path, Option(help="The model file to write.")],
    friends: Annotated[Path | None, Option(help="Rows of user and friend.")] = None,
    items: Annotated[Path | None, Option(help="Rows of item and title.")] = None,
    model: Annotated[str, Option(help="A name from `warmstart models`, or package.module:Class.")] = DEFAULT_MODEL,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="A model option; repeatable.")
    ] = None,
    seed: Annotated[int, Option(help="The same data, options and seed give the same lists.")] = 0,
    device: Annotated[str, Option(help="Where torch trains, such as cuda.")] = "cpu",
    pretrained: Annotated[Path | None, Option(help="An SGP model whose pre-trained stage is fine-tuned.")] = None,
    directed: Annotated[bool, Option("--directed", help="A user names a friend, and not the reverse.")] = False,
    min_rating: Annotated[float | None, Option(help="Learn only from rows rated at least this.")] = None,
    columns: Annotated[list[str] | None, Option("--column", metavar="ROLE=NAME", help=_COLUMN_HELP)] = None,
    no_header: Annotated[bool, Option("--no-header", help="Read text files without a header by position.")] = False,
    separator: Annotated[str | None, Option(help="The field separator, if it is missed; \\t is a tab.")] = None,
    encoding: Annotated[str, Option(help="The encoding of text files.")] = "utf-8",
    quoting: Annotated[bool | None, Option(help='Whether " quotes values in text files, if that is in doubt.')] = None,
) -> None:
    """Train a model on your files and save it."""
    started = time.perf_counter()
    choice = choose_model(model, parse_assignments(settings or [], "--set"))
    check_writable(out, "the model")
    for source in (interactions, friends, items):
        if source is not None and source.exists() and out.exists() and source.samefile(out):
            raise WarmstartError(f"--out {out} is one of the input files, and would be lost. Choose another path.")
    start = None if pretrained is None else api.load(pretrained)
    data = Dataset.load(
        interactions,
        friends,
        items,
        directed=directed,
        min_rating=min_rating,
        columns=parse_assignments(columns or [], "--column"),
        header=not no_header,
        separator="\t" if separator == "\\t" else separator,
        encoding=encoding,
        quoting=quoting,
    )
    for line in (*data.notes, f"Fitting {choice.name} on {data}."):
        tell(line)
    fitted = api.fit_choice(data, choice, seed, device, None, start)
    fitted.save(out)
    for line in (*stage_lines(fitted.describe()), f"Wrote {out} in {time.perf_counter() - started:.0f} s."):
        tell(line)
