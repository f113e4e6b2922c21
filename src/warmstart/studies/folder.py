"""A study's folder, whose manifest records what it was begun with.

`docs/studies.md` describes the format. Any change that an older reader would misread needs a new version.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from warmstart.errors import WarmstartError
from warmstart.evaluation.cache import RunCache
from warmstart.persistence.files import FileKind, check_writable, make_folder, starts_like, write_atomically

FORMAT_VERSION = 1
MANIFEST, RUNS = "folder.json", "runs"
_VERSION_KEY = "warmstart_study"
_TEXT = FileKind("the study", starts_like(rb"[^\0]*\Z"))


def open_folder(path: Path, settings: Mapping[str, Any]) -> RunCache:
    """All the studies in one folder must have the same `settings`, since they share their tuning and their runs."""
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
    if differing := [name for name, value in settings.items() if stored.get(name) != value]:
        raise WarmstartError(
            f"{path} holds a study that differs in its {differing[0]}: see {MANIFEST} there. "
            "Repeat its settings to resume it, or choose another folder."
        )
    return RunCache(path / RUNS)


def write_text(path: Path, text: str) -> None:
    write_atomically(path, text.encode(errors="backslashreplace"), _TEXT)
