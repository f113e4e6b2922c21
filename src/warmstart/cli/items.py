import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from warmstart.cli.answers import ListFormat, print_answers
from warmstart.cli.describe import Format
from warmstart.cli.opening import ModelPath, NewStore, OwnModel, Store, Where, open_model
from warmstart.cli.shared import FileOptions, with_data_options
from warmstart.cli.terminal import print_table, tell
from warmstart.persistence import modelfile
from warmstart.persistence.files import check_writable
from warmstart.query import DEFAULT_LENGTH
from warmstart.rules import filters


@with_data_options
def add_items(
    source: FileOptions,
    path: ModelPath,
    out: Annotated[Path, Option(help="The model file to write, which may be MODEL itself.")],
    store: Store = None,
    new_store: NewStore = False,
    model: OwnModel = None,
) -> None:
    """Add new items to a model from their first users, without retraining."""
    check_writable(out, modelfile.MODEL)
    recommender = open_model(path, model, store, new_store, writes=True)
    before = recommender.describe()["added_items"]
    recommender.add_items(source.load()).save(out)
    after = recommender.describe()["added_items"]
    tell(f"Wrote {out}. Items added: {after - before:,} now, {after:,} since the fit.")


def similar(
    path: ModelPath,
    item: Annotated[str, Argument(help="An item that the model was fitted on, or that was added to it.")],
    n: Annotated[int, Option("-n", help="The length of the list.")] = DEFAULT_LENGTH,
    where: Where = None,
    output: Annotated[ListFormat, Option("--format")] = ListFormat.table,
    store: Store = None,
    new_store: NewStore = False,
    model: OwnModel = None,
) -> None:
    """List the items that are most like one."""
    recommender = open_model(path, model, store, new_store)
    print_answers([recommender.similar_items(item, n=n, where=filters(where))], output, numbered=False)


def starters(
    path: ModelPath,
    n: Annotated[int, Option("-n", help="The length of the list.")] = DEFAULT_LENGTH,
    where: Where = None,
    output: Annotated[ListFormat, Option("--format")] = ListFormat.table,
    store: Store = None,
    new_store: NewStore = False,
    model: OwnModel = None,
) -> None:
    """List well-known, varied items for a newcomer to pick from."""
    recommender = open_model(path, model, store, new_store)
    print_answers([recommender.starter_items(n, where=filters(where))], output, numbered=False)


def interests(
    path: ModelPath,
    n: Annotated[int, Option("-n", help="How many values.")] = DEFAULT_LENGTH,
    attribute: Annotated[str | None, Option(metavar="NAME", help="Only this one's values, or `words`.")] = None,
    output: Annotated[Format, Option("--format")] = Format.table,
    store: Store = None,
    new_store: NewStore = False,
    model: OwnModel = None,
) -> None:
    """List the interests that are worth offering a newcomer."""
    offered = open_model(path, model, store, new_store).starter_interests(n, attribute=attribute)
    if output == Format.json:
        print(json.dumps(offered))
    else:
        print_table(("attribute", "value"), [(name, value) for name, values in offered.items() for value in values])
