"""One worker's model, and the swap to the next."""

import gc
import multiprocessing
import signal
from contextlib import suppress
from functools import cached_property

from warmstart.errors import StoreError, WarmstartError
from warmstart.persistence.store.store import Store
from warmstart.serving.reload import ModelPointer, open_copy
from warmstart.serving.repeating import LOG
from warmstart.serving.search import NameSearch
from warmstart.serving.settings import ServiceSettings


class ServedModel:
    """A request keeps to one of these, so its `model_id` is that of the model which answered."""

    def __init__(self, settings: ServiceSettings, model_id: str) -> None:
        store = Store(settings.store, create=False)
        if settings.store_id not in store.stands_for:
            raise StoreError(f"the store {store.name} was replaced while it was open. Restore it, and restart.")
        self.model_id, self.model = model_id, open_copy(settings, model_id)
        self.model.state.follow(store, adopt=True)
        self.model.state.prepare_erasures()
        # Working the events in takes a moment, which no request should wait for.
        self.model.pipeline.prepare()
        self.model.recommend()

    @cached_property
    def search(self) -> NameSearch:
        return NameSearch(self.model)


class Worker:
    def __init__(self, settings: ServiceSettings) -> None:
        self._settings, self.pointer = settings, ModelPointer.read(settings.folder)
        self.served = ServedModel(settings, self.pointer.model_id)
        self.store_answers, self._fault = True, ""
        _collect_garbage()

    def tick(self) -> None:
        """Following the store while idle keeps the last known erasures recent, should it go down."""
        if (parent := multiprocessing.parent_process()) is not None and not parent.is_alive():
            signal.raise_signal(signal.SIGTERM)
        was_answering, self.store_answers = self.store_answers, self.served.model.state.catch_up()
        if self.store_answers != was_answering:
            LOG.warning("The store answers again." if self.store_answers else "The store does not answer.")
        # Cleaners of temporary folders take old files, which a worker that has its model no longer needs.
        with suppress(OSError):
            self.pointer = ModelPointer.read(self._settings.folder)
        if self.store_answers and self.pointer.model_id != self.served.model_id:
            self._swap(self.pointer.model_id)

    def _swap(self, model_id: str) -> None:
        try:
            coming = ServedModel(self._settings, model_id)
        except WarmstartError as error:
            if self._fault != (fault := str(error)):
                LOG.warning("The swap to model %s is put off: %s", model_id, fault)
            self._fault = fault
            return
        if coming.model.state.catch_up():
            self.served = coming
            _collect_garbage()


def _collect_garbage() -> None:
    """What is left is then exempt, since a full collection holds up every request while it looks through it all."""
    gc.unfreeze()
    gc.collect()
    gc.freeze()
