"""The two ways to get a `Recommender`: fit one, or load one."""

import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from warmstart import modelfile
from warmstart.arrays import Arrays, unnest
from warmstart.compute.workers import HERE, Workers, workers_at
from warmstart.data.dataset import Dataset
from warmstart.data.live.belonging import Belonging
from warmstart.data.live.ledger import facts_from_arrays
from warmstart.data.splits import Sampled
from warmstart.errors import WarmstartError, warn
from warmstart.models.base import Model
from warmstart.models.registry import DEFAULT_MODEL, MODELS, ModelChoice, choose_model
from warmstart.models.sgp.config import SGPConfig
from warmstart.models.sgp.model import SGP
from warmstart.recommender import Recommender
from warmstart.training.checkpoints import Checkpoints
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
    with workers_at(cluster_for(choice, cluster), threads) as workers:
        fitted = fit_choice(data, choice, seed, device, progress, pretrained, workers, checkpoint)
    follow_store_of_data(fitted)
    forget_checkpoints(fitted)
    return fitted


def follow_store_of_data(fitted: Recommender) -> None:
    if (handle := fitted._data._store) is not None:
        from warmstart.data.live.store.facts import Store

        store = Store(handle.location, create=False)
        if handle.id not in store.stands_for:
            raise WarmstartError(f"the store {store.name} was replaced after the data was read. Read the data again.")
        fitted._live.follow(store, adopt=True)


def cluster_for(choice: ModelChoice, cluster: Any) -> Any:
    if cluster is None or choice.name == DEFAULT_MODEL:
        return cluster
    warn(f"{choice.name} trains in one process, so a cluster does not speed it up.")
    return None


def forget_checkpoints(fitted: Recommender) -> None:
    if fitted._run._checkpoints is not None:
        fitted._run._checkpoints.clear()


def default_model(pretrained: object) -> str:
    return "sgp" if pretrained else DEFAULT_MODEL


def fit_choice(
    data: Dataset,
    choice: ModelChoice,
    seed: int,
    device: str,
    progress: bool | None,
    pretrained: Recommender | str | os.PathLike[str] | None,
    workers: Workers = HERE,
    checkpoint: str | os.PathLike[str] | None = None,
    stopping: Sampled | None = None,
    memory: dict[Any, Any] | None = None,
) -> Recommender:
    """`fit`, for a caller that checks the model and its options before it reads any data."""
    check_dataset(data, "fit")
    seed = checked_seed(seed)
    start = (
        None
        if pretrained is None
        else (pretrained if isinstance(pretrained, Recommender) else load_alone(pretrained))._model
    )
    checkpoints = None
    if checkpoint is not None:
        inputs = {"data": digest_of(data), "model": choice.name, "options": choice.config.model_dump(mode="json")}
        origin = {"seed": seed, "pre-trained model": start and modelfile.digest(start.to_arrays())}
        checkpoints = Checkpoints(Path(checkpoint), inputs | origin)
    run = Run(
        seed,
        device,
        shows_progress(progress),
        _workers=workers,
        _checkpoints=checkpoints,
        _stopping=stopping,
        _memory=memory,
    )
    if start is None:
        model = choice.model_type.fit(data, choice.config, run)
    else:
        if not isinstance(start, SGP) or not isinstance(choice.config, SGPConfig):
            raise WarmstartError("--pretrained takes an SGP model and fine-tunes it. Use --model sgp for both fits.")
        model = start.fine_tune(data, choice.config, run)
        choice = replace(choice, config=model.config)
    return Recommender(choice, model, data, replace(run, _workers=HERE, _memory=None, _streams=[]))


def digest_of(data: Dataset) -> str:
    values = {name: each.values for name, each in (("times", data.times), ("weights", data.weights)) if each}
    return modelfile.digest(data._to_arrays() | values)


def check_dataset(data: object, caller: str) -> None:
    if not isinstance(data, Dataset):
        raise WarmstartError(f"{caller} takes a Dataset, not a {type(data).__name__}. Read it with Dataset.load first.")


def checked_seed(seed: object) -> int:
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**63:
        raise WarmstartError(f"the seed must be a whole number from 0 to 2**63 - 1, not {seed!r}.")
    return int(seed)


def shows_progress(progress: bool | None) -> bool:
    return bool(sys.stderr and sys.stderr.isatty()) if progress is None else progress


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
    if model is not None and (name in MODELS) and choose_model(model, {}).name != name:
        raise WarmstartError(f"{path} holds the built-in model {name!r}. Load it without naming a model.")
    choice = choose_model(model or name, manifest["options"])
    data = Dataset._from_arrays(unnest("data", arrays))
    fitted = choice.model_type.from_arrays(unnest("model", arrays), data, choice.config)
    run = Run(manifest["seed"], _reports=[StageReport(**stage) for stage in manifest["training"]])
    run._held_out.extend(HeldOut(**result) for result in manifest["held_out"])
    return Recommender(choice, fitted, data, run, facts_from_arrays(unnest("live", arrays)))
