"""Long requests run in threads of their own, and give the interpreter up at once to whatever else needs it."""

import gc
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import anyio

Result = TypeVar("Result")

# A query lets go of the interpreter some hundreds of times, and each time waits this long to get it back.
SWITCH_SECONDS = 1e-5
# A full collection stops every thread while it looks through a long request's objects, which are soon freed anyway.
FULL_COLLECTION_EVERY = 1000
_usual_switch, _usual_thresholds = sys.getswitchinterval(), gc.get_threshold()
_running, _lock = 0, threading.Lock()


async def in_background(work: Callable[[], Result], threads: anyio.CapacityLimiter | None = None) -> Result:
    with _yielding():
        return await anyio.to_thread.run_sync(work, limiter=threads)


def is_crowded() -> bool:
    return _running > 0


@contextmanager
def _yielding() -> Iterator[None]:
    """So many switches cost throughput, so they are made only while a long request runs."""
    global _running
    with _lock:
        _running += 1
        sys.setswitchinterval(SWITCH_SECONDS)
        gc.set_threshold(*_usual_thresholds[:2], FULL_COLLECTION_EVERY)
    try:
        yield
    finally:
        with _lock:
            _running -= 1
            if not _running:
                sys.setswitchinterval(_usual_switch)
                gc.set_threshold(*_usual_thresholds)
