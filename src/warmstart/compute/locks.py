import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self


class SharedLock:
    """Any number of threads may read, or one may write. A writer that waits keeps new readers out."""

    def __init__(self) -> None:
        self._gate, self._count, self._readers = threading.Lock(), threading.Lock(), 0
        self._idle = threading.Condition(self._count)

    def shared(self) -> Self:
        return self

    def __enter__(self) -> None:
        with self._gate, self._count:
            self._readers += 1

    def __exit__(self, *_: object) -> None:
        with self._count:
            self._readers -= 1
            if self._gate.locked():
                self._idle.notify_all()

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        with self._gate:
            with self._idle:
                self._idle.wait_for(lambda: not self._readers)
            yield
