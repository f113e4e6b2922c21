"""Keeping up with a store, without ever waiting long for one that has stopped answering."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from warmstart.data.live.ledger import Fact
from warmstart.data.live.store.facts import Store
from warmstart.errors import StoreError

READ_SECONDS, WRITE_SECONDS = 2.0, 15.0
# Once a read has failed, queries hardly wait for the next.
RETRY_SECONDS = 0.05


class Feed:
    """A database driver cannot be interrupted, so its calls run in threads that a caller can leave behind."""

    def __init__(self, store: Store, apply: Callable[[list[Fact]], None]) -> None:
        self.store, self._apply = store, apply
        self._reader, self._writer = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._lock, self._seen, self._answers = threading.Lock(), 0, True
        self._coming: Future[None] | None = None
        """A read that has not begun, and so will see every write made until now."""
        self._read()

    def refresh(self) -> bool:
        """Apply all that has been committed. False if the store does not answer."""
        with self._lock:
            coming = self._coming = self._coming or self._reader.submit(self._read)
        try:
            coming.result(READ_SECONDS if self._answers else RETRY_SECONDS)
        except (StoreError, TimeoutError):
            self._answers = False
            return False
        return True

    def write(self, facts: Sequence[Fact]) -> None:
        writing = self._writer.submit(self.store.write, facts)
        try:
            changes = writing.result(WRITE_SECONDS)
        except TimeoutError:
            writing.cancel()
            raise StoreError(f"the store {self.store.name} does not answer. Send the events again later.") from None
        self._answers = True
        self._apply(changes)

    def _read(self) -> None:
        with self._lock:
            self._coming = None
        latest, facts = self.store.since(self._seen)
        self._apply(facts)
        self._seen, self._answers = latest, True
