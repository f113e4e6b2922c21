"""What a model file holds of a fitted model and its events, and the model that such a file gives back."""

import os
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from warmstart.arrays import Arrays, nest, unnest
from warmstart.data.dataset import Dataset
from warmstart.errors import WarmstartError, warn
from warmstart.events import IMPRESSION, PRIVATE, events_from_arrays, events_to_arrays, retained_since
from warmstart.models.base import Model
from warmstart.models.fitting import Descent, FittedModel, fit_model
from warmstart.models.registry import MODELS, resolve_model
from warmstart.persistence import modelfile
from warmstart.persistence.link import Link, StoreLinks
from warmstart.pipeline.pipeline import Pipeline
from warmstart.training.run import HeldOut, Run, StageReport
from warmstart.version import __version__


def describe(pipeline: Pipeline, data: Dataset) -> dict[str, Any]:
    fitted, state, now = pipeline.fitted, pipeline.state, pipeline.state.snapshot()
    with state.lock:
        private = sum(not mark.removed for mark in state.events.of_kind(PRIVATE))
    users = len(data.users) - len(data.users.blanks)
    sizes = {"users": users, "items": len(data.items), "interactions": int(data.interactions.nnz)}
    settings = {"min_friends": now.privacy.min_friends, "name_friends": now.privacy.name_friends}
    return {
        "model": fitted.choice.name,
        "options": fitted.choice.config.model_dump(mode="json"),
        "seed": fitted.run.seed,
        "uses": list(fitted.model.uses),
        "data": sizes
        | {"dislikes": int(data.dislikes.nnz), "friendships": data.friendships, "directed": data.directed},
        "added_items": int(now.catalogue.untrained.sum()),
        "attributes": sorted(now.catalogue.attribute_names),
        "user_attributes": sorted(state.user_attribute_names),
        "privacy": settings | {"private_users": private},
        "training": [asdict(report) for report in fitted.run.reports],
        "held_out": [asdict(result) for result in fitted.run.held_out],
        "started_empty": data.started_empty,
        "store_revision": state.revision,
    }


def save(pipeline: Pipeline, path: Path) -> None:
    model, data, store = pipeline.fitted.model, pipeline.fitted.data, pipeline.state.store
    pipeline.state.catch_up()
    # The revision is read first, so the file has every event up to it.
    revision, (events, erased) = pipeline.state.revision, pipeline.state.events_and_erased()
    # A store keeps the impressions itself, and deletes them in time.
    oldest = retained_since() if store is None else np.inf
    events = [event for event in events if event.kind != IMPRESSION or event.time > oldest]
    if len(erased) > len(data.users.blanks):
        had_users, data = data.popularity > 0, data.without_users(erased)
        learned = model.to_arrays_without(erased, np.flatnonzero(had_users & (data.popularity == 0)))
    else:
        learned = model.to_arrays()
    arrays = nest("data", data.to_arrays()) | nest("model", learned) | events_to_arrays(events)
    link = store and Link.to(store, Path(os.path.realpath(path))).model_dump(exclude_none=True)
    links = StoreLinks(path, {})
    if store is not None:
        links.check(store)
    manifest = {"written_by": __version__, **describe(pipeline, data), "store_revision": revision, "store": link}
    if store is not None and revision:
        manifest["store_mark"] = store.mark(revision)
    modelfile.write(
        path, manifest | ({} if (descent := pipeline.fitted.descent) is None else descent._asdict()), arrays
    )
    if store is not None:
        links.record(store)


def restore(
    path: str | os.PathLike[str], manifest: Mapping[str, Any], arrays: Arrays, model: str | type[Model] | None
) -> FittedModel:
    name = manifest["model"]
    if model is None and name not in MODELS:
        raise WarmstartError(
            f"{path} holds the model {name!r}, which this warmstart does not have. If it is your own, and you trust "
            "that code, name it with --model (`model=` in Python). Otherwise upgrade warmstart."
        )
    if model is not None and (name in MODELS) and resolve_model(model, {}).name != name:
        raise WarmstartError(f"{path} holds the built-in model {name!r}. Load it without naming a model.")
    choice = resolve_model(model or name, manifest["options"])
    data = replace(Dataset.from_arrays(unnest("data", arrays)), events=events_from_arrays(arrays))
    if manifest.get("needs_fit"):
        warn(
            f"{path} holds a ranker of format 1, so its weights are learned again from its data, which takes as long "
            "as a fit. Run `warmstart refit` on it once to keep the result."
        )
        return fit_model(data, choice, manifest["seed"], "cpu", None)
    reports = [StageReport(**stage) for stage in manifest["training"]]
    run = Run(manifest["seed"], reports=reports, held_out=[HeldOut(**result) for result in manifest["held_out"]])
    learned = choice.model_type.from_arrays(unnest("model", arrays), data, choice.config)
    descent = Descent.of(manifest) if "lineage" in manifest else None
    return FittedModel(choice, learned, data, run, descent, manifest.get("store_mark"))


def unless_built_in(manifest: Mapping[str, Any], own_model: str | None) -> str | None:
    """A caller who opens several files names a model of their own only for those that need it."""
    return None if manifest["model"] in MODELS else own_model
