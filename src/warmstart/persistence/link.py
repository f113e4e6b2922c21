"""Which store a model belongs to. Without that store it would not know who is erased or private.

A link file beside the model says so, since serving never writes to a model file. A model that was saved with a store
names it in its manifest too, which goes along wherever the file is moved.
"""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import BaseModel, ValidationError

from warmstart.errors import MissingStoreError, WarmstartError
from warmstart.persistence.files import FileKind, starts_like, write_atomically
from warmstart.persistence.location import Location

if TYPE_CHECKING:
    from warmstart.persistence.store.store import Store

_LINK = FileKind("the link to the store", starts_like(rb'\s*\{\s*"warmstart_link"'))
_NEW_STORE = "--new-store (`new_store=True` in Python)"


class Link(BaseModel, frozen=True):
    warmstart_link: Literal[1] = 1
    """The format's version."""
    id: str
    file: str | None = None
    """A SQLite store's path, relative to the model's folder if it lies within that."""
    postgresql: str | None = None
    """A connection string without its password."""

    @classmethod
    def to(cls, store: "Store", model: Path) -> Self:
        if (path := store.location.path) is None:
            return cls(id=store.id, postgresql=store.name)
        path, folder = path.parent.resolve() / path.name, model.parent.resolve()
        return cls(id=store.id, file=str(path.relative_to(folder) if path.is_relative_to(folder) else path))

    def write(self, model: Path) -> None:
        write_atomically(link_file(model), f"{self.model_dump_json(exclude_none=True)}\n".encode(), _LINK)


def link_file(model: Path) -> Path:
    return Path(f"{model}.store")


def default_store(model: Path) -> Location:
    return Location(Path(f"{model}.db").absolute())


class StoreLinks:
    def __init__(self, model: Path, manifest: dict[str, Any]) -> None:
        """`manifest` is empty where there is no model at that path yet."""
        self._model, real = model, Path(os.path.realpath(model))
        self._paths = [model.absolute(), real] if os.path.islink(model) else [model.absolute()]  # noqa: PTH114 (Path raises on a long name)
        self._beside = [(link, path) for path in self._paths if (link := _read_link(path))]
        try:
            self._within = [(Link.model_validate(manifest["store"]), real)] if manifest.get("store") else []
        except ValidationError:
            raise WarmstartError(f"{model} does not say clearly which store is its own. Upgrade warmstart.") from None
        self._links = self._beside + self._within

    def open(self, given: str | os.PathLike[str] | None, *, new: bool, create: bool) -> "Store | None":
        """The store that is given, or else the model's own. With `create`, a model that has had none gets one."""
        location = self._own_location() if given is None else Location.parse(given)
        if location is None and self._links and not new:
            raise self._refusal("which is not there" if self._links[0][0].file else "which it does not open unasked")
        if location is None and not (new or create):
            return None
        from warmstart.persistence.store.store import Store

        # Where no link can be written, a store that was lost cannot be told from one that has never been.
        is_first = create and not self._links and os.access(self._model.parent, os.W_OK)
        try:
            store = Store(location or default_store(self._model), create=new or is_first)
        except MissingStoreError as error:
            if self._links:
                raise self._refusal(f"and {str(error).partition('. Give')[0]}") from None
            if create:
                raise WarmstartError(
                    f"{error} The model's folder is read-only, so it cannot show whether the model has had a store. If "
                    f"it has had none, give {_NEW_STORE} this once."
                ) from None
            if given is None:
                return None
            raise
        if new:
            store.replace([link.id for link, _ in self._links])
        self.check(store)
        return store

    def check(self, store: "Store") -> None:
        for link, path in self._links:
            if link.id not in store.stands_for:
                raise self._refusal(f"and {store.name} is another one now", (link, path))

    def owns(self, store: "Store") -> bool:
        """Whether the model had this store before it was opened."""
        return bool(self._links) or store.location == default_store(self._model)

    def record(self, store: "Store") -> None:
        """Make sure that the next start finds this store, and accepts no other, whatever file is then at this path."""
        known, given = {path: link for link, path in self._beside}, self._paths[0]
        for path in (given, *(real for real in self._paths[1:] if real not in known)):
            if known.get(path) != (link := Link.to(store, path)) and os.access(path.parent, os.W_OK):
                link.write(path)

    def _own_location(self) -> Location | None:
        """Only the first link is followed, since another may lead to a copy of the store that is out of date."""
        link, path = self._links[0] if self._links else (Link(id="", file=f"{self._model.name}.db"), self._paths[0])
        if link.file and os.path.isfile(file := path.parent / link.file):  # noqa: PTH113 (Path raises on a long name)
            return Location(file)
        # A server that only the model file names is never called, since that file may come from anybody.
        return Location.parse(link.postgresql) if link.postgresql and self._beside else None

    def _refusal(self, fault: str, which: tuple[Link, Path] | None = None) -> WarmstartError:
        link, path = which or self._links[0]
        return WarmstartError(
            f"{self._model} belongs to the store {link.postgresql or path.parent / str(link.file)}, {fault}. Without "
            "it, erased users would come back. Give its place with --store (`store=`), or restore a backup of it. To "
            f"start again with another store, give {_NEW_STORE}."
        )


def _read_link(model: Path) -> Link | None:
    if not os.path.lexists(path := link_file(model)):
        return None
    try:
        return Link.model_validate_json(path.read_bytes())
    except OSError as error:
        raise WarmstartError(f"cannot read {path}, which names the model's store: {error.strerror}.") from None
    except ValidationError:
        raise WarmstartError(
            f"{path} should name the model's store, but is damaged or from a newer warmstart. Upgrade warmstart, or "
            "delete that file and give the store with --store."
        ) from None
