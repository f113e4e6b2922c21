"""A backup is a folder with a model's file, its store as a SQLite file, and the link between the two."""

import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from warmstart.errors import WarmstartError
from warmstart.persistence import modelfile
from warmstart.persistence.files import check_writable, make_folder, replacing
from warmstart.persistence.link import Link, StoreLinks, default_store, link_file
from warmstart.persistence.location import Location


def back_up(model: Path, folder: Path, given: str | None) -> str | None:
    """Returns the name of the store, if the model has one. The model's file comes last, and marks a whole backup."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise WarmstartError(f"{folder} is not an empty folder, and a backup replaces nothing. Name a new one.")
    modelfile.read_model(model)
    make_folder(folder)
    copy = folder / model.name
    try:
        with replacing(copy, modelfile.MODEL) as draft:
            _copy(model, draft)
            store = StoreLinks(model, modelfile.read_model(draft, shown=model)[0]).open(given, new=False, create=False)
            if store is not None:
                from warmstart.persistence.store.store import Store

                store.copy_to(target := Store(default_store(copy), create=True))
                target.close()
                Link(id=store.id, file=f"{copy.name}.db").write(copy)
    except BaseException:
        for file in folder.iterdir():
            file.unlink()
        raise
    return None if store is None else store.name


def restore(folder: Path, model: Path, given: str | None) -> str | None:
    """Returns the name of the store, if the backup has one."""
    files = sorted(folder.iterdir() if folder.is_dir() else (), key=lambda file: len(file.name))
    if not (saved := next((file for file in files if file.is_file() and modelfile.MODEL.recognises(file)), None)):
        raise WarmstartError(f"{folder} is not a whole backup. Name a folder that `warmstart backup` wrote.")
    manifest, _ = modelfile.read_model(saved)
    check_writable(model, modelfile.MODEL)
    name = None
    if manifest.get("store") or link_file(saved).exists() or Path(f"{saved}.db").exists():
        from warmstart.persistence.store.store import Store

        # Opening a store may migrate it, and the backup must stay as it is.
        with TemporaryDirectory(prefix="warmstart-") as scratch:
            for file in files:
                if file.name in (f"{saved.name}.db", f"{saved.name}.db-wal"):
                    shutil.copyfile(file, Path(scratch) / file.name)
            if not any(Path(scratch).iterdir()):
                raise WarmstartError(f"{folder} lacks {saved.name}.db, which holds the events. Copy the backup again.")
            source = Store(default_store(Path(scratch) / saved.name), create=False)
            target = Store(default_store(model) if given is None else Location.parse(given), create=True)
            source.copy_to(target)
            source.close()
        Link.to(target, model).model_copy(update={"id": source.id}).write(model)
        target.close()
        name = target.name
    with replacing(model, modelfile.MODEL) as draft:
        _copy(saved, draft)
    return name


def _copy(source: Path, target: Path) -> None:
    """With its time, on which the reading of a version 1 model may depend."""
    shutil.copyfile(source, target)
    os.utime(target, ns=(source.stat().st_atime_ns, source.stat().st_mtime_ns))
