from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from warmstart.cli.shared import Cluster, DataOptions, Device, Settings, Threads, with_data_options
from warmstart.cli.terminal import raise_failures, tell
from warmstart.compute.cluster import workers_at
from warmstart.errors import WarmstartError
from warmstart.models.registry import parse_assignments
from warmstart.studies.registry import STUDIES


class BudgetName(StrEnum):
    standard = "standard"
    paper = "paper"


@dataclass(frozen=True)
class OptionalData(DataOptions):
    interactions: Annotated[
        str | None, Argument(help="Rows of user and item. Under --quick, synthetic data by default.")
    ] = None  # type: ignore[assignment]


@with_data_options
def study(
    source: OptionalData,
    name: Annotated[str, Argument(help=f"One of {', '.join(STUDIES)}.")],
    out: Annotated[Path, Option(metavar="FOLDER", help="For the report, and for the runs that it resumes from.")],
    quick: Annotated[bool, Option("--quick", help="A small trial run, without tuning.")] = False,
    budget: Annotated[
        BudgetName | None,
        Option(help="standard, the default: 8 trials and 3 seeds. paper: the full grid and 50 seeds."),
    ] = None,
    trials: Annotated[int | None, Option(min=0, help="Trials of each model, before a search is widened.")] = None,
    seeds: Annotated[
        list[int] | None, Option("--seed", "--seeds", metavar="N...", help="Seeds, in place of the budget's.")
    ] = None,
    config: Annotated[
        Path | None, Option(metavar="FILE", help="Tune nothing, and use these options, from `tune` or another study.")
    ] = None,
    to_tune: Annotated[
        list[str] | None,
        Option(
            "--tune",
            metavar="NAME...",
            help="Beside --config, tune these rows' step sizes, L2s, depths and neighbour counts.",
        ),
    ] = None,
    settings: Settings = None,
    models: Annotated[
        list[str] | None, Option("--model", metavar="NAME...", help="More rows for sgp-main, such as your own models.")
    ] = None,
    device: Device = "cpu",
    threads: Threads = None,
    cluster: Cluster = None,
) -> None:
    """Make a paper's table or figure on your data, and judge its claims. Run it again to resume."""
    # These are imported here so that `recommend` does not wait for them.
    from warmstart.studies.budgets import small_community
    from warmstart.studies.report import build_report
    from warmstart.studies.run import StudyRequest

    if quick and budget is not None:
        raise WarmstartError("--quick is a budget of its own. Leave it or --budget out.")
    budget_name, options = (
        "quick" if quick else budget or BudgetName.standard,
        parse_assignments(settings or [], "--set"),
    )
    request = StudyRequest(
        name, out, budget_name, trials, seeds or [], options, config, to_tune or [], models or [], device
    )
    if (synthetic := source.interactions is None) and (not quick or source.given_besides("store")):
        raise WarmstartError("give the file of interactions, or --quick without data options, for synthetic data.")
    with workers_at(cluster, threads) as workers:
        summary = request.run(
            small_community() if synthetic else replace(source, all_likes=True).load(), synthetic, workers
        )
    print(build_report(summary).to_text(), flush=True)
    tell(f"Wrote {request.files[0]}, with its numbers beside it as CSV and JSON.")
    raise_failures(summary["failures"])
