import time
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from warmstart.cli.fit import Checkpoint, report
from warmstart.cli.opening import ModelPath, NewStore, OwnModel, Store, open_model
from warmstart.cli.shared import Cluster, Device, EventWeights, Threads
from warmstart.cli.terminal import tell, waiting
from warmstart.models.registry import parse_assignments
from warmstart.persistence import modelfile
from warmstart.persistence.files import check_writable
from warmstart.persistence.link import StoreLinks


def refit(
    path: ModelPath,
    out: Annotated[Path | None, Option(help="The model file to write. By default, MODEL itself.")] = None,
    store: Store = None,
    until: Annotated[str | None, Option(metavar="TIME", help="Hold back the store's later additions.")] = None,
    events: EventWeights = None,
    new_store: NewStore = False,
    device: Device = "cpu",
    threads: Threads = None,
    cluster: Cluster = None,
    checkpoint: Checkpoint = None,
    model: OwnModel = None,
) -> None:
    """Fit a model again on its own log and its store's events, with the same options, seed and settings.

    It needs none of the original files. Erased users are left out.
    """
    started, out = time.perf_counter(), out or path
    check_writable(out, modelfile.MODEL)
    recommender = open_model(path, model, store, new_store, writes=True)
    if recommender.state.store is not None:
        StoreLinks(out, {}).check(recommender.state.store)
    tell(f"Refitting {recommender.fitted.choice.name}, which has {recommender.fitted.data}.")
    work: dict[str, Any] = {"device": device, "threads": threads, "cluster": cluster, "checkpoint": checkpoint}
    recommender.refit(until=until, event_weights=parse_assignments(events or [], "--event"), **work)
    with waiting("writing the model"):
        recommender.save(out)
    for line in (*recommender.fitted.data.notes, f"It now has {recommender.fitted.data}."):
        tell(line)
    report(recommender, out, started)
