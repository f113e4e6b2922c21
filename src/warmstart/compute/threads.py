"""One limit on threads, for every library that starts them."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from warmstart.errors import whole_number

_limits: list[int] = []


def thread_count() -> int:
    """The limit in force. By default OMP_NUM_THREADS, or else the cores that this process or its container may use."""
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
    """It holds for the whole process. Libraries that are loaded later ask `thread_count` for themselves."""
    import scipy.linalg  # noqa: F401 (its BLAS can be limited only once it is loaded)
    from threadpoolctl import threadpool_limits

    count = checked_threads(threads) or thread_count()
    with ExitStack() as undo:
        _limits.append(count)
        undo.callback(_limits.pop)
        if torch := sys.modules.get("torch"):
            undo.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(count)
        undo.enter_context(threadpool_limits(count, "blas"))
        yield
