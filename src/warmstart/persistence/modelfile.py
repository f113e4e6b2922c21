"""The model file: a safetensors container of plain arrays, with a JSON manifest and a checksum.

`docs/reference/formats.md` describes the format. Any change that an older reader would misread needs a new version.
"""

import hashlib
import json
import mmap
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from warmstart.arrays import Array, Arrays
from warmstart.errors import WarmstartError
from warmstart.jsontext import TooDeepError, parse_json
from warmstart.persistence.files import FileKind, starts_like, write_atomically
from warmstart.persistence.migrations.model_v1 import from_version_1

FORMAT_VERSION = 2
ID_DIGITS = 12
_MANIFEST_KEY, _CHECKSUM = "warmstart", "checksum"
_SIGNATURE = b'{"__metadata__":{"warmstart":'
_CHECKPOINT_START = rb'"\{\\"format_version\\": \d+, \\"fit\\"'
MODEL = FileKind("the model", starts_like(b".{8}%b(?!%b)" % (re.escape(_SIGNATURE), _CHECKPOINT_START)))
CHECKPOINT = FileKind("a checkpoint", starts_like(b".{8}%b%b" % (re.escape(_SIGNATURE), _CHECKPOINT_START)))


def write(path: Path, manifest: Mapping[str, Any], arrays: Mapping[str, Array], kind: FileKind = MODEL) -> None:
    """Replace `path` in one step, so that a failure at any point leaves the old file as it was."""
    text = json.dumps({"format_version": FORMAT_VERSION, **manifest}, allow_nan=False)
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    content = save(arrays | {_CHECKSUM: _checksum(text, arrays)}, {_MANIFEST_KEY: text})
    write_atomically(path, content, kind)


def unreadable(path: Path, error: OSError) -> WarmstartError:
    return WarmstartError(f"cannot read the model {path}: {error.strerror or error}. Check the path.")


def read_model(path: Path, *, shown: Path | None = None) -> tuple[dict[str, Any], Arrays]:
    """As `read`, in the present format. The manifest keeps the file's own `format_version`."""
    manifest, arrays = read(path, shown=shown)
    if "model" not in manifest:
        raise WarmstartError(f"{shown or path} is a checkpoint, not a model. Run its fit again to finish it.")
    if manifest["format_version"] == 1:
        return from_version_1(manifest, arrays, (shown or path).stat().st_mtime_ns // 1000)
    return manifest, arrays


def read(path: Path, *, mapped: bool = False, shown: Path | None = None) -> tuple[dict[str, Any], Arrays]:
    """Return the manifest, with its `model_id`, and the arrays, verified against the checksum.

    `mapped` arrays are shared with other processes, and nothing may write to their file while they live. Errors name
    the file as `shown`, where it is a copy.
    """
    name = shown or path
    damaged = WarmstartError(f"{name} is truncated or damaged. Copy it again, or fit the model again.")
    try:
        with path.open("rb") as file:
            start = file.read(8 + len(_SIGNATURE))[8:]
        if not _SIGNATURE.startswith(start):
            raise WarmstartError(f"{name} is not a warmstart model file. Make one with `warmstart fit`.")
        if start != _SIGNATURE:
            raise WarmstartError(f"{name} is empty, truncated or not a model file. Make one with `warmstart fit`.")
        with safe_open(path, "np") as container:
            text = container.metadata()[_MANIFEST_KEY]
            manifest = parse_json(text)
            if manifest["format_version"] > FORMAT_VERSION:
                raise WarmstartError(
                    f"{name} has format version {manifest['format_version']}, from a newer warmstart; "
                    f"this one reads up to version {FORMAT_VERSION}. Upgrade warmstart."
                )
            keys = container.keys()
            arrays = _map(path, container) if mapped else {key: container.get_tensor(key) for key in keys}
    except OSError as error:
        raise unreadable(name, error) from None
    except TooDeepError as error:
        raise WarmstartError(f"{name} is damaged: its manifest {error}. Fit the model again.") from None
    except (SafetensorError, ValidationError, KeyError, TypeError):
        raise damaged from None
    stored = arrays.pop(_CHECKSUM, None)
    if stored is None or not np.array_equal(stored, _checksum(text, arrays)):
        raise damaged
    return {"model_id": stored.tobytes().hex()[:ID_DIGITS]} | manifest, arrays


def _map(path: Path, container: Any) -> Arrays:
    """Copy on write, since Numba would compile every kernel again for read-only arrays."""
    with path.open("rb") as file:
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    start, arrays = 8 + int.from_bytes(content[:8], "little"), {}
    for name in container.offset_keys():
        array = container.get_tensor(name)
        arrays[name] = np.frombuffer(content, array.dtype, array.size, start).reshape(array.shape)
        start += array.nbytes
    return arrays


def digest(arrays: Mapping[str, Array]) -> str:
    return _checksum("", {name: np.asarray(array, order="C") for name, array in arrays.items()}).tobytes().hex()


def _checksum(manifest: str, arrays: Mapping[str, Array]) -> Array:
    digest = hashlib.sha256(manifest.encode())
    for name, array in sorted(arrays.items()):
        digest.update(json.dumps([name, array.dtype.str, array.shape]).encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return np.frombuffer(digest.digest(), np.uint8)
