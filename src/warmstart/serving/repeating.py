import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

LOG = logging.getLogger("warmstart")


@contextmanager
def repeating(step: Callable[[], None], seconds: float, at_once: bool = False) -> Iterator[None]:
    """Run `step` again and again in a thread, whatever it raises."""
    stop = threading.Event()

    def repeat() -> None:
        pause = 0 if at_once else seconds
        while not stop.wait(pause):
            pause = seconds
            try:
                step()
            except Exception:
                LOG.exception("A background step failed, and will be tried again.")

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
