"""Writing a file in one step, so that a failure at any point leaves the old one as it was."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from warmstart.errors import WarmstartError


def write_atomically(path: Path, content: bytes, what: str) -> None:
    with replacing(path, what) as draft:
        draft.write_bytes(content)


@contextmanager
def replacing(path: Path, what: str) -> Iterator[Path]:
    """A file to write, which takes the place of `path` if the block ends well."""
    with _draft_of(path, what) as (draft, target):
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(target)


def check_writable(path: Path, what: str) -> None:
    with _draft_of(path, what):
        pass


@contextmanager
def _draft_of(path: Path, what: str) -> Iterator[tuple[Path, Path]]:
    """An empty file beside the target, with the target's permissions. A symbolic link is followed and kept."""
    try:
        target = Path(os.path.realpath(path))
        if target.exists() and not target.is_file():
            raise WarmstartError(f"cannot write {what} to {path}: it is a folder or a device. Name a file.")
        if target.exists() and not os.access(target, os.W_OK):
            raise WarmstartError(f"cannot write {what} to {path}: it is read-only. Choose another path.")
        draft = target.with_name(f".warmstart-{secrets.token_hex(8)}.part")
        try:
            draft.touch(exist_ok=False)
            if target.exists():
                shutil.copymode(target, draft)
            yield draft, target
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        remedy = "Choose a folder that exists, has room, and can be written to."
        raise WarmstartError(f"cannot write {what} to {path}: {error.strerror}. {remedy}") from None
