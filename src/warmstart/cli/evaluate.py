from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from warmstart.cli.shared import (
    PROTOCOL_HELP,
    Cluster,
    Config,
    DataOptions,
    Device,
    Models,
    Settings,
    Threads,
    with_data_options,
)
from warmstart.cli.terminal import raise_failures, tell
from warmstart.compute.cluster import workers_at
from warmstart.models.registry import parse_assignments


class EvaluationFormat(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"
    latex = "latex"


NoPrivacyLimits = Annotated[
    bool, Option("--no-privacy-limits", help="Measure the models' own scores, without the limits that serving applies.")
]


def _numbers(flag: str, meaning: str) -> Any:
    return Option(flag, f"{flag}s", metavar="N...", help=meaning)


@with_data_options
def evaluate(
    source: DataOptions,
    models: Models = None,
    settings: Settings = None,
    config: Config = None,
    protocol: Annotated[str | None, Option(metavar="NAME", help=PROTOCOL_HELP)] = None,
    seeds: Annotated[list[int] | None, _numbers("--seed", "Each draws a split and seeds a fit; 0 by default.")] = None,
    split_seed: Annotated[int | None, Option(help="Keep to this seed's split, and vary only the training.")] = None,
    cutoffs: Annotated[
        list[int] | None, _numbers("--cutoff", "The lengths of list; by default 10, or 20 if extrinsic.")
    ] = None,
    groups: Annotated[list[int] | None, _numbers("--group", "Also report the users with under N items.")] = None,
    shuffle_control: Annotated[
        bool, Option("--shuffle-control", help="Does the graph help? Also run on a degree-preserving shuffle of it.")
    ] = False,
    against: Annotated[str | None, Option(metavar="NAME", help="Test against this model, and not every pair.")] = None,
    alpha: Annotated[float, Option(help="The level of the tests, after Holm-Bonferroni correction.")] = 0.05,
    output: Annotated[
        EvaluationFormat, Option("--format", help="What goes to standard output.")
    ] = EvaluationFormat.table,
    out: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Also write a .txt, .json, .csv, .tex or .html file; repeatable."),
    ] = None,
    report: Annotated[Path | None, Option(metavar="FILE", help="Also write an HTML report with plots.")] = None,
    no_privacy_limits: NoPrivacyLimits = False,
    device: Device = "cpu",
    threads: Threads = None,
    cluster: Cluster = None,
) -> None:
    """Compare models on your data. By default, by replaying it in order of time, or on hidden newcomers."""
    # These are imported here so that `recommend` does not wait for them.
    from warmstart.evaluation.comparing import EvaluationRequest
    from warmstart.evaluation.results import check_output, format_of, render, write_results
    from warmstart.evaluation.runner import ExperimentRunner

    request = EvaluationRequest(
        models=models or None,
        protocol=protocol,
        seeds=seeds or [0],
        split_seed=split_seed,
        cutoffs=cutoffs or None,
        groups=groups or None,
        shuffle_control=shuffle_control,
        against=against,
        alpha=alpha,
        options=parse_assignments(settings or [], "--set"),
        config=config,
        privacy_limits=not no_privacy_limits,
        device=device,
    )
    files = {path: format_of(path) for path in out or []} | ({} if report is None else {report: "html"})
    for path, form in files.items():
        check_output(path, form)

    with workers_at(cluster, threads) as workers:
        evaluation = request.run(source.load(), ExperimentRunner(workers, True))
    try:
        print(render(evaluation, output), end="", flush=True)
    finally:
        # A closed pipe must not lose the files, nor a full disk the printed results.
        for path, form in files.items():
            write_results(evaluation, path, form)
            tell(f"Wrote {path}.")
    raise_failures(evaluation.failures)
