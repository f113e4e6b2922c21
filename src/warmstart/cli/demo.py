import csv
from pathlib import Path
from textwrap import fill
from typing import Annotated

import numpy as np
from typer import Option

from warmstart import factory
from warmstart.arrays import row, row_numbers, row_sizes
from warmstart.cli.terminal import print_table, tell
from warmstart.data.dataset import Dataset
from warmstart.data.splits import HeldOutQueries, hold_out
from warmstart.errors import WarmstartError, require_extra
from warmstart.evaluation.holdout import held_out_ndcg, queries
from warmstart.persistence.files import make_folder
from warmstart.recommender import Recommender

NEWCOMERS, KNOWN_USERS = 300, 300
FRIENDS_NAMED, MIN_ITEMS, WIDTH = 4, 15, 80
# These caps keep the demo short on a small machine, where the kernels must first be compiled too.
EPISODES, SGP_EPOCHS = 4000, 25


def demo(
    seed: Annotated[int, Option(help="Seeds the community and the training.")] = 0,
    save_data: Annotated[Path | None, Option(metavar="FOLDER", help="Also write the community as CSV files.")] = None,
    sgp: Annotated[bool, Option("--sgp", help="Train SGP too, which needs torch and takes longer.")] = False,
) -> None:
    """Train on a synthetic community, and show what a newcomer gets."""
    if sgp:
        require_extra("neural", "SGP", "torch")
    data = Dataset.synthetic(seed=seed)
    if save_data is not None:
        _write_tables(data, save_data)
    holdout = hold_out(data, np.random.default_rng(seed), NEWCOMERS, KNOWN_USERS)
    print(fill(f"A synthetic community: {data}.", WIDTH), flush=True)
    tell(f"Hiding {NEWCOMERS} people, and training on the rest. A first run also compiles...")
    # A second process would compile the kernels again, and no item here is new, so content would add only time.
    ranker = factory.fit(holdout.train, seed=seed, threads=1, quality="fast", episodes=EPISODES, without="attributes")
    models = {"ranker": ranker.set_privacy(name_friends=True)}
    if sgp:
        models["sgp"] = factory.fit(holdout.train, "sgp", seed=seed, epochs=SGP_EPOCHS).set_privacy(name_friends=True)
    models["popularity"] = factory.fit(holdout.train, "popularity")
    _show_newcomer({name: models[name] for name in ("ranker", "popularity")}, holdout.queries["all friends"], data)

    print("\nHeld-out accuracy (NDCG@10 over all items; higher is better):\n")
    rows = [
        (name, len(cases), *(f"{held_out_ndcg(model, cases, data).mean():.3f}" for model in models.values()))
        for name, cases in holdout.queries.items()
    ]
    print_table(("query", "people", *models), rows)
    if not sgp:
        print("\nTo see SGP beside the ranker, give --sgp.")


def _show_newcomer(models: dict[str, Recommender], cases: HeldOutQueries, data: Dataset) -> None:
    """The example is the first hidden person with a few friends and enough items to check, however well they fare."""
    index = int(np.argmax((row_sizes(cases.friends) >= FRIENDS_NAMED) & (row_sizes(cases.relevant) >= MIN_ITEMS)))
    friends = next(queries(cases[index : index + 1], data))["friends"][:FRIENDS_NAMED]
    liked = {data.items[item] for item in row(cases.relevant, index)}
    lists = [
        [f"{'*' if entry.item in liked else ' '} {entry.title}" for entry in model.recommend(friends=friends).items]
        for model in models.values()
    ]
    print("", fill(f"A newcomer signs up and names only their friends: {', '.join(friends)}.", WIDTH), "", sep="\n")
    rows = [(rank, *titles) for rank, titles in enumerate(zip(*lists, strict=True), start=1)]
    headings = ("  the popular list" if name == "popularity" else f"  their list ({name})" for name in models)
    print_table(("#", *headings), rows)
    print("\n* marks a band that they went on to like, which training never saw.")
    (first,) = models["ranker"].recommend(friends=friends, n=1, explain=True).items
    print(fill(f"Why {first.title}? {str(first.reason) or 'People like their friends have it'}.", WIDTH))


def _write_tables(data: Dataset, folder: Path) -> None:
    users, items = np.array(list(data.users)), np.array(list(data.items))
    tables = {
        "interactions.csv": (("user", "item"), users[row_numbers(data.interactions)], items[data.interactions.indices]),
        "friends.csv": (("user", "friend"), users[row_numbers(data.friends)], users[data.friends.indices]),
        "items.csv": (("item", "title"), items, np.array(list(data.titles))),
    }
    if existing := [name for name in tables if (folder / name).exists()]:
        raise WarmstartError(f"{folder / existing[0]} exists, and would be lost. Choose another folder.")
    make_folder(folder)
    for name, (header, *columns) in tables.items():
        with (folder / name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([header, *zip(*columns, strict=True)])
    tell(f"Wrote {', '.join(tables)} to {folder}.")
