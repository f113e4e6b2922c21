import json
from pathlib import Path
from typing import Annotated

from typer import Option

from warmstart.cli.describe import Format
from warmstart.cli.evaluate import NoPrivacyLimits
from warmstart.cli.shared import (
    PROTOCOL_HELP,
    Cluster,
    DataOptions,
    Device,
    Models,
    Settings,
    Threads,
    with_data_options,
)
from warmstart.cli.terminal import raise_failures, tell
from warmstart.compute.cluster import workers_at
from warmstart.models.registry import DEFAULT_MODEL, parse_assignments


@with_data_options
def tune(
    source: DataOptions,
    config: Annotated[Path, Option("--config", "--out", metavar="FILE", help="The file to write, and to resume from.")],
    models: Models = None,
    settings: Settings = None,
    protocol: Annotated[str | None, Option(metavar="NAME", help=PROTOCOL_HELP)] = None,
    metric: Annotated[str | None, Option(help="What to maximise; by default ndcg@10, or @20 if extrinsic.")] = None,
    trials: Annotated[int | None, Option(help="The most trials of each model; 20 without --seconds or --grid.")] = None,
    seconds: Annotated[float | None, Option(help="Start no trial of a model once its trials took this long.")] = None,
    grid: Annotated[bool, Option("--grid", help="Search the SGP paper's grid.")] = False,
    seed: Annotated[int, Option(help="Draws the split, and seeds the fits and the search.")] = 0,
    output: Annotated[Format, Option("--format", help="What goes to standard output.")] = Format.table,
    no_privacy_limits: NoPrivacyLimits = False,
    device: Device = "cpu",
    threads: Threads = None,
    cluster: Cluster = None,
) -> None:
    """Search for each model's best options, on validation data. Run it again to resume."""
    # These are imported here so that `recommend` does not wait for them.
    from warmstart.evaluation.runner import ExperimentRunner
    from warmstart.evaluation.tuning import TuningRequest

    request = TuningRequest(
        models=models or DEFAULT_MODEL,
        protocol=protocol,
        metric=metric,
        trials=trials,
        seconds=seconds,
        grid=grid,
        seed=seed,
        options=parse_assignments(settings or [], "--set"),
        config=config,
        privacy_limits=not no_privacy_limits,
        device=device,
    )
    with workers_at(cluster, threads) as workers:
        tuning = request.run(source.load(), ExperimentRunner(workers, True))
    print(json.dumps(tuning.to_dict(), indent=2) if output == Format.json else tuning, flush=True)
    tell(f"The results are in {config}. Give it to fit or evaluate as --config.")
    raise_failures(request.failures(tuning))
