"""A refit keeps the model that it replaces beside it, for one roll-back."""

import shutil
from pathlib import Path

from warmstart.errors import WarmstartError
from warmstart.persistence import modelfile
from warmstart.persistence.files import replacing


def previous_file(model: Path) -> Path:
    return Path(f"{model}.previous")


def install(new: Path, model: Path) -> None:
    """Wherever this is cut off, the model's path has a whole file."""
    if modelfile.read_model(new)[0]["model_id"] != modelfile.read_model(model)[0]["model_id"]:
        _copy(model, previous_file(model))
        _copy(new, model)


def roll_back(model: Path) -> str:
    """Return the ID of the model that is back."""
    if not (previous := previous_file(model)).exists():
        raise WarmstartError(f"there is no {previous}: the service has not refitted {model}, or it was rolled back.")
    model_id: str = modelfile.read_model(previous)[0]["model_id"]
    _copy(previous, model)
    previous.unlink(missing_ok=True)
    return model_id


def _copy(source: Path, target: Path) -> None:
    with replacing(target, modelfile.MODEL) as draft:
        shutil.copyfile(source, draft)
