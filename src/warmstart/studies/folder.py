"""A study's folder, whose manifest records what it was begun with.

`docs/reference/formats.md` describes the format. Any change that an older reader would misread needs a new version.
"""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from warmstart.arrays import Array
from warmstart.data.dataset import Dataset
from warmstart.errors import WarmstartError
from warmstart.evaluation.cache import RunCache
from warmstart.models.fitting import digest_of
from warmstart.persistence.files import FileKind, check_writable, make_folder, starts_like, write_atomically

FORMAT_VERSION = 1
MANIFEST, RUNS = "folder.json", "runs"
_VERSION_KEY = "warmstart_study"
_TEXT = FileKind("the study", starts_like(rb"[^\0]*\Z"))


def open_folder(path: Path, data: Dataset, settings: Mapping[str, Any]) -> RunCache:
    """All the studies in one folder must have the same data and `settings`, since they share tuning and runs."""
    settings = {"data": digest_of(data), **settings}
    try:
        make_folder(path / RUNS)
    except OSError as error:
        raise WarmstartError(f"cannot write the study to {path}: {error.strerror}. Name a folder.") from None
    check_writable(path / MANIFEST, _TEXT)
    if not (path / MANIFEST).exists():
        write_text(path / MANIFEST, json.dumps({_VERSION_KEY: FORMAT_VERSION, **settings}, indent=2) + "\n")
    try:
        stored = json.loads((path / MANIFEST).read_bytes())
        is_newer = stored[_VERSION_KEY] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError, RecursionError):
        raise WarmstartError(f"{path / MANIFEST} is not a study's. Choose another folder.") from None
    if is_newer:
        raise WarmstartError(f"{path} holds a study from a newer warmstart. Upgrade warmstart.")
    differing = [name for name, value in settings.items() if stored.get(name) != value]
    if "data" in differing and stored.get("data") in (digest_of(data, times) for times in _times_as_written(data)):
        differing.remove("data")
    if differing:
        raise WarmstartError(
            f"{path} holds a study that differs in its {differing[0]}: see {MANIFEST} there. "
            "Repeat its settings to resume it, or choose another folder."
        )
    return RunCache(path / RUNS)


def _times_as_written(data: Dataset) -> Iterator[Array]:
    """A folder's digest may be of the numbers in the file: finer units than seconds, or digits that spell dates."""
    if data.times is not None:
        seconds = data.times.values
        yield from (np.round(seconds * per_second) for per_second in (1e3, 1e6, 1e9))
        spelt = np.datetime_as_string(np.nan_to_num(seconds).astype(np.int64).astype("datetime64[s]"))
        digits = np.array([re.sub(r"\D", "", text) for text in spelt.tolist()], np.float64)
        yield from (np.where(np.isnan(seconds), np.nan, digits // cut) for cut in (1e6, 1e2, 1))


def write_text(path: Path, text: str) -> None:
    write_atomically(path, text.encode(errors="backslashreplace"), _TEXT)
