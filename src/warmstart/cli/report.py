import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from warmstart.cli.describe import Format
from warmstart.cli.opening import ModelPath, Store
from warmstart.cli.terminal import print_table, tell
from warmstart.errors import WarmstartError
from warmstart.events import RETENTION_DAYS
from warmstart.models.fitting import Descent
from warmstart.persistence import modelfile, previous
from warmstart.persistence.link import StoreLinks

if TYPE_CHECKING:
    from warmstart.persistence.store import store as stores


def report(
    path: ModelPath,
    days: Annotated[float, Option(help="How far back to look.")] = RETENTION_DAYS,
    output: Annotated[Format, Option("--format")] = Format.table,
    store: Store = None,
) -> None:
    """Show the click-through and conversion of the served lists, their lift over the holdout, and the refits."""
    from warmstart.evaluation.site_report import site_report

    found = site_report(_store_of(path, store)[1], days)
    if output == Format.json:
        print(json.dumps(found, indent=2))
        return
    if found["groups"]:
        print_table(
            ("model", "basis", "people", "answers", "click-through", "conversion"), map(_group, found["groups"])
        )
    else:
        print(f"No answer has been recorded since {found['since']}.")
    if found["lift"]:
        print()
        print_table(("people", "metric", "model", "holdout", "lift", "95% interval"), map(_lift, found["lift"]))
    else:
        print("\nThere is no lift to show. It needs `serve --holdout`, and queries that name a `user`.")
    if found["refits"]:
        print()
        columns = "started", "verdict", "new_model", "cause"
        print_table(
            ("refit", "verdict", "model", "why"), ([each[key] or "" for key in columns] for each in found["refits"])
        )


def rollback(path: ModelPath, store: Store = None) -> None:
    """Go back to the model from before the service's last refit, on every machine that shares the store."""
    from warmstart.persistence.store.refits import RefitLog

    manifest, opened = _store_of(path, store)
    model_id, back = manifest["model_id"], previous.roll_back(path)
    RefitLog(opened).roll_back(*Descent.of(manifest))
    tell(f"Model {back} is back in place of {model_id}. No event is lost.")


def _store_of(path: Path, given: str | None) -> "tuple[dict[str, Any], stores.Store]":
    manifest, _ = modelfile.read_model(path)
    if (opened := StoreLinks(path, manifest).open(given, new=False, create=False)) is None:
        raise WarmstartError(f"{path} has no store, so it has never been served. Give --store if it has one.")
    return manifest, opened


def _group(row: dict[str, Any]) -> tuple[str, ...]:
    basis, people = "holdout" if row["holdout"] else row["basis"], "newcomers" if row["newcomer"] else "others"
    return (
        row["model_id"],
        basis,
        people,
        f"{row['answers']:,}",
        f"{row['click_through']:.2%}",
        f"{row['conversion']:.2%}",
    )


def _lift(row: dict[str, Any]) -> tuple[str, ...]:
    lift = "-" if row["lift"] is None else f"{row['lift']:+.1%}"
    interval = "too few to tell" if row["low"] is None else f"{row['low']:+.1%} to {row['high']:+.1%}"
    rates = (f"{row[key]:.2%}" for key in ("rate", "holdout_rate"))
    return row["people"], row["metric"].replace("_", "-"), *rates, lift, interval
