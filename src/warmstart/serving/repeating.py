import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

LOG = logging.getLogger("warmstart")
LAST_STEP_SECONDS = 3
"""A step may hang on a store that has frozen, and must not keep the service from stopping."""


@contextmanager
def repeating(step: Callable[[], None], seconds: float, at_once: bool = False, at_end: bool = False) -> Iterator[None]:
    """Run `step` again and again in a thread, whatever it raises."""
    stop = threading.Event()

    def run() -> None:
        try:
            step()
        except Exception:
            LOG.exception("A background step failed, and will be tried again.")

    def repeat() -> None:
        if at_once:
            run()
        while not stop.wait(seconds):
            run()
        if at_end:
            run()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(LAST_STEP_SECONDS)
