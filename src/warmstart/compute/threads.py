"""One limit on threads holds for every library that starts them."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache

from warmstart.compute.workers import Result
from warmstart.errors import whole_number

# Calls in several threads may end in any order, so the libraries get their own settings back only after the last.
_limits: list[int] = []
_undo, _lock = ExitStack(), threading.RLock()
_first_process: int | None = None
"""A limit was first imposed in this process, so the libraries may have started their threads in it."""


def is_forked_after_fit() -> bool:
    """OpenMP's threads do not survive a fork, and a child that needs them aborts or hangs."""
    return _first_process not in (None, os.getpid())


def thread_count() -> int:
    """Return the limit in force. The default is OMP_NUM_THREADS, or else the cores that the process may use."""
    if is_forked_after_fit():
        return 1
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return _limits[-1] if _limits else (asked.isdecimal() and int(asked)) or usable_cores()


@cache
def usable_cores() -> int:
    import joblib

    return int(joblib.cpu_count())


def checked_threads(threads: object) -> int | None:
    return None if threads is None else whole_number(threads, "threads")


@contextmanager
def limited(threads: int | None) -> Iterator[None]:
    """Limit the whole process. A library that is loaded later needs `impose_limit`, or asks `thread_count`."""
    global _first_process
    count = checked_threads(threads) or thread_count()
    with _lock:
        _first_process = _first_process or os.getpid()
        _limits.append(count)
    try:
        impose_limit()
        yield
    finally:
        with _lock:
            del _limits[-1 - _limits[::-1].index(count)]
            if _limits:
                impose_limit()
            else:
                _undo.close()


def impose_limit() -> None:
    """Apply the limit to the libraries that are loaded by now."""
    import scipy.linalg  # noqa: F401 (its BLAS can be limited only once it is loaded)
    from threadpoolctl import ThreadpoolController

    with _lock:
        if not _limits:
            return
        if torch := sys.modules.get("torch"):
            _undo.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(thread_count())
        _undo.enter_context(ThreadpoolController().select(user_api="blas").limit(limits=thread_count()))


def in_blocks(work: Callable[[slice], Result], count: int, size: int) -> list[Result]:
    """Use this for work that releases the GIL. A size that ignores the thread count gives the same bits with any."""
    blocks = [slice(start, start + size) for start in range(0, count, size)]
    if len(blocks) < 2 or thread_count() == 1:
        return [*map(work, blocks)]
    with ThreadPoolExecutor(thread_count()) as pool:
        return [*pool.map(work, blocks)]


def serial_blas() -> AbstractContextManager[object]:
    """BLAS gives other bits with other numbers of threads, so code that has threads of its own keeps it to one."""
    import scipy.linalg  # noqa: F401 (its BLAS can be limited only once it is loaded)
    from threadpoolctl import threadpool_limits

    limits: AbstractContextManager[object] = threadpool_limits(1, "blas")
    return limits
