"""The config file: the options that `tune` chose, with the trials that it resumes from.

`docs/reference/formats.md` describes the format. Any change that an older reader would misread needs a new version.
"""

import hashlib
import json
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from warmstart.data.dataset import Dataset
from warmstart.errors import WarmstartError
from warmstart.models.registry import MODELS, split_options
from warmstart.persistence.files import FileKind, starts_like, write_atomically
from warmstart.persistence.migrations.ranker_v1 import without_gone_parts

FORMAT_VERSION = 2
_VERSION_KEY = "warmstart_config"
CONFIG = FileKind(
    "the config", lambda path: starts_like(rb"\W*\{")(path) and _VERSION_KEY.encode() in path.read_bytes()
)


class _FiniteModel(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class Trial(_FiniteModel):
    options: dict[str, Any]
    """These are only the options that were searched."""
    score: float | None = None
    seconds: float = 0
    hit_cap: bool = False
    error: str | None = None


class ModelSearch(_FiniteModel):
    options: dict[str, Any] = {}
    """`fit` and `evaluate` use these, which are the fixed options and the best trial's."""
    score: float | None = None
    hit_cap: bool = False
    reconstruction: bool = False
    error: str | None = None
    """It is set where no trial succeeded."""
    fixed: dict[str, Any] = {}
    trials: list[Trial] = []

    def add(self, trial: Trial) -> None:
        """Only a better score replaces the best, so a tie goes to the defaults."""
        self.trials.append(trial)
        if trial.score is not None and (self.score is None or trial.score > self.score):
            self.options, self.score, self.hit_cap = self.fixed | trial.options, trial.score, trial.hit_cap
        self.error = self.trials[0].error if self.score is None else None


class ConfigFile(_FiniteModel):
    protocol: str
    seed: int
    metric: str
    data: str
    """This is the `fingerprint` of the dataset."""
    privacy_limits: bool
    """Whether every trial was scored with the privacy limits."""
    models: dict[str, ModelSearch]

    @classmethod
    def read(cls, path: Path, remedy: str = "Give a file that `warmstart tune` wrote.") -> Self:
        try:
            content = json.loads(path.read_bytes())
            if (version := content[_VERSION_KEY]) <= FORMAT_VERSION:
                return cls.model_validate(_from_version_1(content) if version == 1 else content)
        except OSError as error:
            raise WarmstartError(f"cannot read the config {path}: {error.strerror}. Check the path.") from None
        except ValidationError as error:
            fault = error.errors()[0]
            where = ".".join(map(str, fault["loc"]))
            raise WarmstartError(f"{path} is damaged at {where}: {fault['msg'].lower()}. {remedy}") from None
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise WarmstartError(f"{path} is not a warmstart config, or is damaged. {remedy}") from None
        raise WarmstartError(
            f"{path} has format version {version}, from a newer warmstart; "
            f"this one reads up to version {FORMAT_VERSION}. Upgrade warmstart."
        )

    def to_dict(self) -> dict[str, Any]:
        return {_VERSION_KEY: FORMAT_VERSION, **self.model_dump(mode="json")}

    def write(self, path: Path) -> None:
        write_atomically(path, f"{json.dumps(self.to_dict(), indent=2)}\n".encode(), CONFIG)

    def tuned(self) -> dict[str, dict[str, Any]]:
        """Return the options of each model that has a result, best first."""
        done = [(label, search) for label, search in self.models.items() if search.error is None]
        return {label: search.options for label, search in sorted(done, key=lambda entry: -(entry[1].score or 0))}

    def default_models(self, most: int | None = None) -> list[str]:
        """Return the best models, for a caller who names none. Code that a file names is never imported."""
        labels = list(self.tuned())[:most]
        if not labels:
            raise WarmstartError("the config holds no tuned model. Run `warmstart tune` again.")
        if foreign := [label for label in labels if split_options(label)[0] not in MODELS]:
            raise WarmstartError(
                f"the config holds the model {foreign[0]!r}, which this warmstart does not have. If it is your own, "
                "and you trust that code, name it with --model. Otherwise name the models that you want."
            )
        return labels


def _from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    """Version 1 scored every trial without the privacy limits, and its ranker had more parts."""
    for label, search in content["models"].items():
        for key in search.keys() & {"options", "fixed"} if label.partition(":")[0] == "ranker" else ():
            search[key] = without_gone_parts(search[key])
    return content | {"privacy_limits": False}


def fingerprint(data: Dataset) -> str:
    """Return a digest that changes with anything that a split or a fit depends on."""
    digest = hashlib.sha256(b"directed" if data.directed else b"mutual")
    for matrix in (data.interactions, data.friends, data.low_rated):
        for part in (matrix.shape, matrix.indptr, matrix.indices):
            digest.update(np.asarray(part, "<i8").tobytes())
    if data.times is not None:
        # Times enter by rank, so that another spelling of the same times is the same data.
        digest.update(np.unique(data.times.values, return_inverse=True)[1].astype("<i8").tobytes())
    return digest.hexdigest()[:16]
