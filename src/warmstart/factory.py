"""There are two ways to get a `Recommender`: fit one, or load one."""

import os
from pathlib import Path
from typing import Any

from warmstart.compute.cluster import workers_at
from warmstart.data.dataset import Dataset
from warmstart.errors import WarmstartError
from warmstart.models.base import Model
from warmstart.models.fitting import cluster_for, fit_model
from warmstart.models.registry import DEFAULT_MODEL, choose_model
from warmstart.persistence import modelfile
from warmstart.persistence.link import StoreLinks
from warmstart.recommender import Recommender
from warmstart.saving import restore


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
        pretrained: An SGP or PT-GNN model, or its file, whose pre-trained stage is fine-tuned on `data`.
        threads: By default, as many as there are cores that this process may use.
        cluster: `"local"`, or a Dask scheduler's address or client, on which the ranker replays its episodes.
        checkpoint: A folder for snapshots. If the fit is killed, the same call goes on from them.
        options: The model's options, listed by `warmstart models NAME`.
    """
    if pretrained is not None and not isinstance(pretrained, Recommender):
        pretrained = load_alone(pretrained)
    choice = choose_model(model or default_model(pretrained), options)
    start = None if pretrained is None else pretrained.fitted.model
    with workers_at(cluster_for(choice, cluster), threads) as workers:
        recommender = Recommender(fit_model(data, choice, seed, device, progress, start, workers, checkpoint))
    follow_store_of_data(recommender)
    recommender.fitted.clear_checkpoints()
    return recommender


def follow_store_of_data(recommender: Recommender) -> None:
    if (handle := recommender.fitted.data.store) is not None:
        from warmstart.persistence.store.store import Store

        store = Store(handle.location, create=False)
        if handle.id not in store.stands_for:
            raise WarmstartError(f"the store {store.name} was replaced after the data was read. Read the data again.")
        recommender.state.follow(store, adopt=True)


def default_model(pretrained: Recommender | None) -> str:
    return DEFAULT_MODEL if pretrained is None else pretrained.fitted.choice.name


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
    recommender, links = Recommender(restore(path, manifest, arrays, model)), StoreLinks(Path(path), manifest)
    if (opened := links.open(store, new=new_store, create=store is not None)) is not None:
        links.record(opened)
        recommender.state.follow(opened, adopt=True)
    return recommender


def load_alone(path: str | os.PathLike[str]) -> Recommender:
    """Open a model without its store, for what reads only its trained arrays."""
    return Recommender(restore(path, *modelfile.read_model(Path(path)), None))
