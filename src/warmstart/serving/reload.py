"""Private copies of the model file. Workers map one, so nothing that is done to the original can reach them."""

import gc
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from warmstart.errors import WarmstartError
from warmstart.models.fitting import FittedModel
from warmstart.models.registry import MODELS
from warmstart.persistence import modelfile
from warmstart.persistence.files import FileKind, write_atomically
from warmstart.persistence.link import StoreLinks
from warmstart.recommender import Recommender
from warmstart.saving import restore, unless_built_in
from warmstart.serving.repeating import LOG
from warmstart.serving.settings import ServiceSettings


class ModelPointer(BaseModel):
    """The first process tells the workers by this which copy to serve."""

    model_id: str
    refused: str | None = None
    """Why the file that is now at the model's path is not served."""

    @classmethod
    def read(cls, folder: Path) -> "ModelPointer":
        return cls.model_validate_json((folder / "pointer").read_bytes())

    def write(self, folder: Path) -> None:
        write_atomically(
            folder / "pointer", self.model_dump_json().encode(), FileKind("the pointer to the model", bool)
        )


def _restored(settings: ServiceSettings, model_id: str) -> FittedModel:
    manifest, arrays = modelfile.read(settings.folder / model_id, mapped=True)
    return restore(settings.path, manifest, arrays, unless_built_in(manifest, settings.own_model))


def open_copy(settings: ServiceSettings, model_id: str) -> Recommender:
    """Mapped, and tried on a query, which also compiles its kernels before anybody waits for them."""
    model = Recommender(_restored(settings, model_id))
    data = model.fitted.data
    friends, history = (
        [ids[int(counts.argmax())]] if len(ids) else []
        for ids, counts in ((data.users, data.activity), (data.items, data.popularity))
    )
    model.recommend(friends=friends, history=history, explain=True)
    return model


class ModelWatcher:
    def __init__(self, settings: ServiceSettings, store: str | None, new_store: bool) -> None:
        self._settings = settings
        self._tried = self._last_seen = _signature(settings.path)
        # The workers try the first model on a query as they start.
        self.manifest, links = self._copy()
        """It is that of the model in use."""
        opened = links.open(store, new=new_store, create=True)
        assert opened is not None
        links.record(opened)
        self.store = opened
        ModelPointer(model_id=self.model_id).write(settings.folder)

    @property
    def model_id(self) -> str:
        return str(self.manifest["model_id"])

    def watch(self) -> None:
        """A changed file is tried once it has stopped changing."""
        folder, before = self._settings.folder, self._last_seen
        self._last_seen = _signature(self._settings.path)
        if self._last_seen == self._tried or self._last_seen != before:
            return
        self._tried, refused = self._last_seen, None
        try:
            manifest, links = self._copy()
            open_copy(self._settings, manifest["model_id"])
            # A model has cycles, and its live state would otherwise stay beside the workers'.
            gc.collect()
            links.check(self.store)
            links.record(self.store)
            old, self.manifest = self.model_id, manifest
            if old != self.model_id:
                LOG.info("Swapping model %s for %s.", old, self.model_id)
        except Exception as error:
            refused = str(error) if isinstance(error, WarmstartError) else f"it cannot answer ({error!r})."
            LOG.warning("Model %s goes on serving, since the new file was refused: %s", self.model_id, refused)
        ModelPointer(model_id=self.model_id, refused=refused).write(folder)
        for copy in folder.glob("[0-9a-f]" * modelfile.ID_DIGITS):
            if copy.name != self.model_id:
                with suppress(OSError):
                    copy.unlink()

    def _copy(self) -> tuple[dict[str, Any], StoreLinks]:
        path, draft = self._settings.path, self._settings.folder / "incoming"
        try:
            # Reading maps a file, and a mapped file that is cut short meanwhile kills the process.
            shutil.copyfile(path, draft)
            manifest, arrays = modelfile.read_model(draft, shown=path)
        except OSError as error:
            if not os.access(path, os.R_OK) or path.is_dir():
                raise modelfile.unreadable(path, error) from None
            cause = error.strerror or error
            raise WarmstartError(f"cannot copy the model to {draft.parent}: {cause}. Set TMPDIR elsewhere.") from None
        finally:
            draft.unlink(missing_ok=True)
        # Half precision is widened here, once, or each worker would make a copy of its own.
        arrays = {
            name: each.astype(np.float32) if _is_packed(manifest, each) else each for name, each in arrays.items()
        }
        model_id: str = manifest["model_id"]
        modelfile.write(draft.with_name(model_id), manifest | {"format_version": modelfile.FORMAT_VERSION}, arrays)
        _restored(self._settings, model_id)
        return manifest, StoreLinks(path, manifest)


def _is_packed(manifest: dict[str, object], array: np.ndarray) -> bool:
    return manifest["model"] in MODELS and array.dtype == np.float16


def _signature(path: Path) -> tuple[int, ...] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return None
