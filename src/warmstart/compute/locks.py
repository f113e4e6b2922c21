import threading
from collections.abc import Iterator
from contextlib import contextmanager


class SharedLock:
    """Any number of threads may read, or one may write. A writer that waits keeps new readers out."""

    def __init__(self) -> None:
        self._gate, self._idle, self._readers = threading.Lock(), threading.Condition(), 0

    @contextmanager
    def shared(self) -> Iterator[None]:
        with self._gate, self._idle:
            self._readers += 1
        try:
            yield
        finally:
            with self._idle:
                self._readers -= 1
                self._idle.notify_all()

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        with self._gate:
            with self._idle:
                self._idle.wait_for(lambda: not self._readers)
            yield
