"""A killed fit resumes from its checkpoints, and ends with exactly the model that it would have made."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from warmstart.arrays import Array, Arrays
from warmstart.compute.threads import thread_count
from warmstart.errors import WarmstartError, warn
from warmstart.persistence import modelfile
from warmstart.persistence.files import make_folder
from warmstart.version import __version__

SUFFIX = ".checkpoint"
SAVE_SECONDS = 30.0
# Training runs this many times as long as a save took, so that saving stays cheap however large the model.
WORK_PER_SAVE = 20


class Checkpoints:
    """A fit is run again from its start, and each of its long steps finds here how far it had come."""

    def __init__(self, folder: Path, fit: Mapping[str, Any]) -> None:
        """`fit` is all that the result depends on."""
        self._folder, self._fit, self._stages = folder, {**fit, "warmstart version": __version__}, 0
        self._next_save, self._threads = time.monotonic() + SAVE_SECONDS, thread_count()
        self._own: set[Path] = set()
        try:
            make_folder(folder)
        except OSError as error:
            raise WarmstartError(f"cannot keep checkpoints in {folder}: {error.strerror}. Name a folder.") from None
        for path in sorted(folder.glob(f"*{SUFFIX}"))[:1]:
            if (threads := self._read(path)[0]["threads"]) != self._threads:
                warn(
                    f"this fit began on {threads} thread(s) and resumes on {self._threads}, so its model may differ a "
                    f"little from an unbroken fit's. Give --threads {threads} to avoid that."
                )

    def next_stage(self) -> str:
        """Return the name of the next stage's checkpoint."""
        self._stages += 1
        return f"stage {self._stages}"

    def has(self, step: str) -> bool:
        return self._path(step).exists()

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._next_save

    def load(self, step: str) -> tuple[dict[str, Any], Arrays] | None:
        if not self.has(step):
            return None
        self._own.add(path := self._path(step))
        manifest, arrays = self._read(path)
        return manifest["notes"], arrays

    def save(self, step: str, notes: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
        started = time.monotonic()
        self._own.add(path := self._path(step))
        modelfile.write(
            path, {"fit": self._fit, "threads": self._threads, "notes": notes}, arrays, modelfile.CHECKPOINT
        )
        self._next_save = (now := time.monotonic()) + max(SAVE_SECONDS, WORK_PER_SAVE * (now - started))

    def clear(self) -> None:
        for path in self._own:
            path.unlink(missing_ok=True)

    def _path(self, step: str) -> Path:
        return self._folder / f"{step.replace(' ', '-')}{SUFFIX}"

    def _read(self, path: Path) -> tuple[dict[str, Any], Arrays]:
        try:
            manifest, arrays = modelfile.read(path)
        except WarmstartError:
            raise WarmstartError(f"the checkpoint {path} cannot be read. Move it, and that step is redone.") from None
        if differing := [name for name, value in self._fit.items() if manifest.get("fit", {}).get(name) != value]:
            raise WarmstartError(
                f"{self._folder} holds checkpoints of another fit, which differs in its {differing[0]}. Repeat that "
                "fit to resume it, or name another folder."
            )
        return manifest, arrays
