"""Writing a file in one step, so that a failure at any point leaves the old one as it was."""

import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from warmstart.errors import WarmstartError, without_passwords

OWNER_ONLY = 0o600
_HEAD_BYTES = 4096


class FileKind(NamedTuple):
    """A file replaces only an empty one, or one of its own kind."""

    what: str
    recognises: Callable[[Path], bool]


def starts_like(pattern: bytes) -> Callable[[Path], bool]:
    def recognises(path: Path) -> bool:
        with path.open("rb") as file:
            return bool(re.match(pattern, file.read(_HEAD_BYTES), re.DOTALL))

    return recognises


def write_atomically(path: Path, content: bytes, kind: FileKind) -> None:
    with replacing(path, kind) as draft:
        draft.write_bytes(content)


@contextmanager
def replacing(path: Path, kind: FileKind) -> Iterator[Path]:
    """A file to write, which takes the place of `path` if the block ends well."""
    with _draft_of(path, kind) as (draft, target):
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(target)


def make_folder(path: Path) -> None:
    _refuse_url(path)
    path.mkdir(OWNER_ONLY | 0o100, parents=True, exist_ok=True)


def _refuse_url(path: Path) -> None:
    if without_passwords(str(path)) != str(path):
        raise WarmstartError("a URL with a password was given where a path belongs. A store is given with --store.")


def check_writable(path: Path, kind: FileKind) -> None:
    with _draft_of(path, kind):
        pass


@contextmanager
def _draft_of(path: Path, kind: FileKind) -> Iterator[tuple[Path, Path]]:
    """An empty file beside the target, with its mode and owner, or else private. A symbolic link is followed."""
    _refuse_url(path)
    refusal = f"cannot write {kind.what} to {path}"
    try:
        target = Path(os.path.realpath(path))
        if target.exists() and not target.is_file():
            raise WarmstartError(f"{refusal}: it is a folder or a device. Name a file.")
        if target.exists() and not os.access(target, os.W_OK):
            raise WarmstartError(f"{refusal}: it is read-only. Choose another path.")
        if target.exists() and (_is_open_database(target) or (target.stat().st_size and not kind.recognises(target))):
            raise WarmstartError(
                f"{refusal}: that is a file of another kind, and would be lost. Choose another path, or delete it."
            )
        draft = target.with_name(f".warmstart-{secrets.token_hex(8)}.part")
        try:
            draft.touch(OWNER_ONLY, exist_ok=False)
            if target.exists():
                # Only root may give a file away, and Windows has no owners of this kind.
                with suppress(OSError, AttributeError):
                    os.chown(draft, target.stat().st_uid, target.stat().st_gid)
                shutil.copymode(target, draft)
            yield draft, target
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        remedy = "Choose a folder that exists, has room, and can be written to."
        raise WarmstartError(f"{refusal}: {error.strerror}. {remedy}") from None


def _is_open_database(path: Path) -> bool:
    """It is told without reading it, since closing a file drops the locks that SQLite holds on it in this process."""
    return os.path.exists(re.sub(r"(-wal|-shm)?$", "-shm", str(path), count=1))  # noqa: PTH110 (Path raises on a long name)
