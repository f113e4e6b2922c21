"""The two ways to get a `Recommender`: fit one, or load one."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from warmstart.arrays import Arrays, unnest
from warmstart.compute.workers import workers_at
from warmstart.data.dataset import Dataset
from warmstart.errors import WarmstartError
from warmstart.events import facts_from_arrays
from warmstart.models.base import Model
from warmstart.models.fitting import FittedModel, cluster_for, fit_model
from warmstart.models.registry import DEFAULT_MODEL, MODELS, choose_model, resolve_model
from warmstart.persistence import modelfile
from warmstart.persistence.link import Belonging
from warmstart.recommender import Recommender
from warmstart.training.run import HeldOut, Run, StageReport


def fit(
    data: Dataset,
    model: str | type[Model] | None = None,
    *,
    seed: int = 0,
    device: str = "cpu",
    progress: bool | None = None,
    pretrained: Recommender | str | os.PathLike[str] | None = None,
    threads: int | None = None,
    cluster: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Recommender:
    """Fit a model.

    Args:
        data: From `Dataset.load` or `Dataset.synthetic`. If it is `with_events`, the model belongs to that store.
        model: A name from `warmstart models`, perhaps with options (`"sgp:distill=literal"`), or your own class.
        seed: The same data, options and seed give the same lists.
        device: Where torch trains, such as `"cuda"`. Answering never needs it.
        progress: Show a bar on standard error; by default, when that is a terminal.
        pretrained: An SGP model, or its file, whose pre-trained stage is fine-tuned on `data`.
        threads: By default, as many as there are cores that this process may use.
        cluster: `"local"`, or a Dask scheduler's address or client, on which the ranker replays its episodes.
        checkpoint: A folder for snapshots. If the fit is killed, the same call goes on from them.
        options: The model's options, listed by `warmstart models NAME`.
    """
    choice = choose_model(model or default_model(pretrained), options)
    if pretrained is not None and not isinstance(pretrained, Recommender):
        pretrained = load_alone(pretrained)
    start = None if pretrained is None else pretrained.fitted.model
    with workers_at(cluster_for(choice, cluster), threads) as workers:
        fitted = Recommender(fit_model(data, choice, seed, device, progress, start, workers, checkpoint))
    follow_store_of_data(fitted)
    fitted.fitted.clear_checkpoints()
    return fitted


def follow_store_of_data(fitted: Recommender) -> None:
    if (handle := fitted.fitted.data._store) is not None:
        from warmstart.persistence.store.facts import Store

        store = Store(handle.location, create=False)
        if handle.id not in store.stands_for:
            raise WarmstartError(f"the store {store.name} was replaced after the data was read. Read the data again.")
        fitted._live.follow(store, adopt=True)


def default_model(pretrained: object) -> str:
    return "sgp" if pretrained else DEFAULT_MODEL


def load(
    path: str | os.PathLike[str],
    *,
    model: str | type[Model] | None = None,
    store: str | os.PathLike[str] | None = None,
    new_store: bool = False,
) -> Recommender:
    """Open a saved model, with the store that it belongs to if it has one.

    Args:
        path: A file from `save` or `warmstart fit`.
        model: For a model of your own, its class, since code that a file names is never imported.
        store: A SQLite file or a PostgreSQL URL. Every answer then reflects the events in it, and `update` writes to
            it. A model's first store is made if need be, and from then on the model belongs to it.
        new_store: Go on even if the store is missing, in which case it is made, or is not the model's own. Erasures
            and privacy marks that only the model's own store held are then lost.
    """
    manifest, arrays = modelfile.read_model(Path(path))
    recommender, belonging = restore(path, manifest, arrays, model), Belonging(Path(path), manifest)
    if (opened := belonging.open(store, new=new_store, create=store is not None)) is not None:
        belonging.record(opened)
        recommender._live.follow(opened, adopt=True)
    return recommender


def load_alone(path: str | os.PathLike[str]) -> Recommender:
    """Without its store, for what only reads its trained arrays."""
    return restore(path, *modelfile.read_model(Path(path)), None)


def unless_built_in(manifest: Mapping[str, Any], own_model: str | None) -> str | None:
    """For a caller who names a model of their own, and opens several files."""
    return None if manifest["model"] in MODELS else own_model


def restore(
    path: str | os.PathLike[str], manifest: Mapping[str, Any], arrays: Arrays, model: str | type[Model] | None
) -> Recommender:
    name = manifest["model"]
    if model is None and name not in MODELS:
        raise WarmstartError(
            f"{path} holds the model {name!r}, which this warmstart does not have. If it is your own, and you trust "
            "that code, name it with --model (`model=` in Python). Otherwise upgrade warmstart."
        )
    if model is not None and (name in MODELS) and resolve_model(model, {}).name != name:
        raise WarmstartError(f"{path} holds the built-in model {name!r}. Load it without naming a model.")
    choice = resolve_model(model or name, manifest["options"])
    data = Dataset.from_arrays(unnest("data", arrays))
    fitted = choice.model_type.from_arrays(unnest("model", arrays), data, choice.config)
    run = Run(manifest["seed"], reports=[StageReport(**stage) for stage in manifest["training"]])
    run.held_out.extend(HeldOut(**result) for result in manifest["held_out"])
    return Recommender(FittedModel(choice, fitted, data, run), facts_from_arrays(unnest("live", arrays)))
