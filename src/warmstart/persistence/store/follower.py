"""Keeping up with a store, without ever waiting long for one that has stopped answering."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from warmstart.errors import StoreError
from warmstart.events import Event
from warmstart.persistence.store.store import Store

READ_SECONDS, WRITE_SECONDS = 2.0, 15.0
# Once a read has failed, queries hardly wait for the next.
RETRY_SECONDS = 0.05


class StoreFollower:
    """A database driver cannot be interrupted, so its calls run in threads that a caller can leave behind."""

    def __init__(self, store: Store, apply: Callable[[list[Event]], None], held: int = 0) -> None:
        """The interactions up to the revision `held` are not read."""
        self.store, self._apply = store, apply
        self.revision, self._answers = held, True
        self._start_threads()
        apply(store.other_events(held) if held else [])
        self._read()

    @property
    def applied(self) -> int:
        """Every event up to this revision has been taken in."""
        with self._lock:
            return min([self.revision, *(revision - 1 for revision in [*self._announced])])

    def _start_threads(self) -> None:
        self._reader, self._writer = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._lock, self._process = threading.Lock(), os.getpid()
        self._coming: Future[None] | None = None
        """A read that has not begun, and so will see every write made until now."""
        self._announced: set[int] = set()
        """Revisions that this process has written, and whose writers apply them."""

    def after_fork(self) -> None:
        if self._process != os.getpid():
            if self._announced:
                self.revision = min(self.revision, min(self._announced) - 1)
            self._start_threads()

    def catch_up(self) -> bool:
        """Apply all that has been committed. False if the store does not answer."""
        with self._lock:
            coming = self._coming = self._coming or self._reader.submit(self._read)
        try:
            coming.result(READ_SECONDS if self._answers else RETRY_SECONDS)
        except (StoreError, TimeoutError):
            self._answers = False
            return False
        return True

    def write(
        self, events: Sequence[Event], erased: Sequence[str], apply: Callable[[list[Event]], None] | None
    ) -> None:
        """With `apply`, the writer takes the events in by that, and no query waits for a read of them meanwhile."""
        revisions: list[int] = []

        def announce(revision: int) -> None:
            with self._lock:
                if not writing_is_left.is_set():
                    revisions.append(revision)
                    self._announced.add(revision)

        writing_is_left, is_applied = threading.Event(), False
        writing = self._writer.submit(self.store.write, events, erased, apply and announce)
        try:
            changes = writing.result(WRITE_SECONDS)
            self._answers = True
            (apply or self._apply)(changes)
            is_applied = True
        except TimeoutError:
            writing.cancel()
            raise StoreError(f"the store {self.store.name} does not answer. Send the events again later.") from None
        finally:
            with self._lock:
                writing_is_left.set()
            for revision in revisions:
                self._reader.submit(self._withdraw, revision, is_applied)
        if erased:
            self.store.empty_log()

    def _withdraw(self, revision: int, is_applied: bool) -> None:
        """It runs between two reads. A revision that its writer did not apply is left for the next of them."""
        if not is_applied:
            self.revision = min(self.revision, revision - 1)
        elif self.revision < revision:
            self._read()
        self._announced.discard(revision)

    def _read(self) -> None:
        with self._lock:
            self._coming = None
        latest, events = self.store.since(self.revision, self._announced)
        self._apply(events)
        self.revision, self._answers = latest, True
