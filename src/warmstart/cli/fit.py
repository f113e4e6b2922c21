import time
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from warmstart import factory
from warmstart.cli.describe import held_out_lines, stage_lines
from warmstart.cli.opening import NewStore
from warmstart.cli.privacy import MinFriends, NameFriends, Private
from warmstart.cli.shared import Cluster, Config, DataOptions, Device, Settings, Threads, with_data_options
from warmstart.cli.terminal import tell, waiting
from warmstart.compute.cluster import workers_at
from warmstart.errors import WarmstartError, warn
from warmstart.events import ERASURE, PRIVATE, Event, events_from_arrays
from warmstart.models.fitting import cluster_for, fit_model
from warmstart.models.registry import DEFAULT_MODEL, ModelChoice, choose_model, parse_assignments, split_options
from warmstart.persistence import modelfile
from warmstart.persistence.files import check_writable
from warmstart.persistence.link import StoreLinks
from warmstart.recommender import Recommender

_MODEL_HELP = (
    f"A name from `warmstart models`, or package.module:Class. By default {DEFAULT_MODEL}, or the config's best."
)
Checkpoint = Annotated[
    Path | None, Option(metavar="FOLDER", help="Keep snapshots here, from which the same command resumes.")
]


@with_data_options
def fit(
    source: DataOptions,
    out: Annotated[Path, Option(help="The model file to write.")],
    model: Annotated[str | None, Option(help=_MODEL_HELP)] = None,
    settings: Settings = None,
    config: Config = None,
    seed: Annotated[int, Option(help="The same data, options and seed give the same lists.")] = 0,
    device: Device = "cpu",
    threads: Threads = None,
    cluster: Cluster = None,
    checkpoint: Checkpoint = None,
    pretrained: Annotated[Path | None, Option(help="An SGP or PT-GNN model, to be fine-tuned.")] = None,
    min_friends: MinFriends = None,
    name_friends: NameFriends = None,
    private: Private = None,
    new_store: NewStore = False,
) -> None:
    """Train a model on your files and save it.

    If the model at --out belongs to a store, that store's events, erasures and privacy settings count too.
    """
    started = time.perf_counter()
    options = parse_assignments(settings or [], "--set")
    stage = None if pretrained is None else factory.load_alone(pretrained)
    if config is None:
        choice = choose_model(factory.default_model(stage) if model is None else model, options)
    else:
        choice = _tuned_choice(config, model, options)
    check_writable(out, modelfile.MODEL)
    start = None if stage is None else stage.fitted.model
    manifest, events = _replaced(out)
    links = StoreLinks(out, manifest)
    store = links.open(source.store, new=new_store, create=False)
    if store is not None and links.owns(store):
        store.adopt(store.lacks(events))
    elif any(event.kind in (ERASURE, PRIVATE) for event in events):
        warn(f"the erasures and private users in {out} are in no store, so the new model lacks them.")
    with workers_at(cluster_for(choice, cluster), threads) as workers:
        data = source.load_with(store)
        tell(f"Fitting {choice.name}{' (a reconstruction)' * choice.model_type.reconstruction} on {data}.")
        recommender = Recommender(fit_model(data, choice, seed, device, None, start, workers, checkpoint))
    factory.follow_store_of_data(recommender)
    with waiting("writing the model"):
        recommender.set_privacy(min_friends=min_friends, name_friends=name_friends, private=private).save(out)
    recommender.fitted.clear_checkpoints()
    report(recommender, out, started)


def report(recommender: Recommender, out: Path, started: float) -> None:
    for line in (*stage_lines(description := recommender.describe()), *held_out_lines(description)):
        tell(line)
    tell(f"Wrote {out} in {time.perf_counter() - started:.0f} s.")


def _replaced(out: Path) -> tuple[dict[str, Any], list[Event]]:
    """The manifest and the events of the model that is there, unless there is none or it is damaged."""
    try:
        manifest, arrays = modelfile.read_model(out)
    except WarmstartError:
        return {}, []
    return manifest, list(events_from_arrays(arrays))


def _tuned_choice(config: Path, model: str | None, options: dict[str, str]) -> ModelChoice:
    from warmstart.evaluation.configfile import ConfigFile
    from warmstart.evaluation.specs import tuned_for

    file = ConfigFile.read(config)
    label = file.default_models(1)[0] if model is None else model
    if (tuned := tuned_for(label, file.tuned())) is None:
        raise WarmstartError(
            f"{config} holds no options for {label!r}. Name one that it holds ({', '.join(file.tuned()) or 'none'}), "
            "or leave --config out."
        )
    name, inline = split_options(label)
    return choose_model(name, {**tuned, **inline, **options})
