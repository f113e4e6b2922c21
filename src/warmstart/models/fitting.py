"""Fitting a chosen model on a dataset."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from warmstart.arrays import Array, matrix_to_arrays, nest
from warmstart.compute.workers import HERE, Workers
from warmstart.data.dataset import Dataset
from warmstart.data.splits import SampledNegatives
from warmstart.errors import WarmstartError, warn
from warmstart.models.base import Model
from warmstart.models.registry import ModelChoice
from warmstart.persistence import modelfile
from warmstart.training.checkpoints import Checkpoints
from warmstart.training.run import Run


class Descent(NamedTuple):
    """It says which of a service's own refits a model is, or comes from."""

    lineage: str
    """It is the ID of the model file that the refits began with."""
    refit: int

    @classmethod
    def of(cls, manifest: Mapping[str, Any]) -> "Descent":
        return cls(manifest.get("lineage", manifest["model_id"]), manifest.get("refit", 0))


@dataclass(frozen=True, eq=False)
class FittedModel:
    """A model with its name and options, the data that it was fitted on, and the record of that fit."""

    choice: ModelChoice
    model: Model
    data: Dataset
    run: Run
    descent: Descent | None = None
    store_mark: str | None = None
    """The data and its events have all that the store took up to the revision of this mark."""

    def clear_checkpoints(self) -> None:
        if self.run.checkpoints is not None:
            self.run.checkpoints.clear()


def fit_model(
    data: Dataset,
    choice: ModelChoice,
    seed: int,
    device: str,
    progress: bool | None,
    pretrained: Model | None = None,
    workers: Workers = HERE,
    checkpoint: str | os.PathLike[str] | None = None,
    stopping: SampledNegatives | None = None,
    memory: dict[Any, Any] | None = None,
) -> FittedModel:
    choice.check_dependencies()
    check_dataset(data, "fit")
    if not data.interactions.nnz and not choice.model_type.reads_content:
        raise WarmstartError(f"{choice.name} needs interactions to be fitted on. Only the ranker starts without any.")
    seed = checked_seed(seed)
    checkpoints = None
    if checkpoint is not None:
        inputs = {"data": digest_of(data), "model": choice.name, "options": choice.config.model_dump(mode="json")}
        origin = {"seed": seed, "pre-trained model": pretrained and modelfile.digest(pretrained.to_arrays())}
        checkpoints = Checkpoints(Path(checkpoint), inputs | origin)
    run = Run(
        seed,
        device,
        shows_progress(progress),
        workers=workers,
        checkpoints=checkpoints,
        stopping=stopping,
        memory=memory,
    )
    if pretrained is None:
        model = choice.model_type.fit(data, choice.config, run)
    else:
        model, config = choice.model_type.fit_from_pretrained(pretrained, data, choice.config, run)
        choice = replace(choice, config=config)
    return FittedModel(choice, model, data, replace(run, workers=HERE, memory=None, streams=[]))


def cluster_for(choice: ModelChoice, cluster: Any) -> Any:
    if cluster is None or choice.model_type.fits_on_cluster:
        return cluster
    warn(f"{choice.name} trains in one process, so a cluster does not speed it up.")
    return None


def digest_of(data: Dataset, times: Array | None = None) -> str:
    """It identifies all that a model can learn from. Studies' folders store it, so it must not change."""
    values = {name: each.values for name, each in (("times", data.times), ("weights", data.weights)) if each}
    values |= {} if times is None else {"times": times}
    tables = {
        name: array
        for name, array in data.to_arrays().items()
        if not name.startswith(("log.", "feedback.", "tie_times."))
    }
    if data.min_rating is not None:
        tables["min_rating"] = np.array([data.min_rating], np.float64)
    if data.types is not None or data.dislikes.nnz:
        tables |= nest("feedback", data.feedback.to_arrays()) | {"types": data.log.types}
    for name, matrix in (("interactions", data.interactions), ("low_rated", data.low_rated)):
        tables |= nest(name, matrix_to_arrays(matrix))
    return modelfile.digest(tables | values)


def check_dataset(data: object, caller: str) -> None:
    if not isinstance(data, Dataset):
        raise WarmstartError(f"{caller} takes a Dataset, not a {type(data).__name__}. Read it with Dataset.load first.")


def checked_seed(seed: object) -> int:
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**63:
        raise WarmstartError(f"the seed must be a whole number from 0 to 2**63 - 1, not {seed!r}.")
    return int(seed)


def shows_progress(progress: bool | None) -> bool:
    return bool(sys.stderr and sys.stderr.isatty()) if progress is None else progress
