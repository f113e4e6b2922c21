"""Numba compiles every kernel with these options, and caches it."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from warmstart.compute.threads import is_forked_after_fit, thread_count

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning, so that divergence shows.
_FAST_MATH = {"reassoc", "contract"}
# A check for division by zero would keep a loop from vectorising.
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy", "no_cfunc_wrapper": True}

# A kernel that needs scratch space splits its rows into this many chunks, and each chunk reuses its own.
CHUNKS = 64

# Numba checks a signed index for being negative, which can cost as much as a short loop's own work.
index = np.uint64

# Numba compiles a kernel again for each literal number that another passes it, unless the number is cast.
int64 = cast("Callable[[Any], int]", np.int64)

prange = cast("Callable[[int], range]", numba.prange)


def serial(function: Function) -> Function:
    return cast("Function", _compiled(function))


def parallel(function: Function) -> Function:
    """Use this for fitting only: Numba's thread pool can abort under a threaded server, and does not survive a fork."""
    kernel = _compiled(function, parallel=True)
    # Numba's cache does not tell a function's serial form from its parallel one.
    serial_form = numba.njit(**_OPTIONS)(function)

    @functools.wraps(function)
    def within_limit(*arguments: Any) -> Any:
        if is_forked_after_fit():
            return serial_form(*arguments)
        before = numba.get_num_threads()
        numba.set_num_threads(min(thread_count(), numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
        try:
            return kernel(*arguments)
        finally:
            numba.set_num_threads(before)

    return cast("Function", within_limit)


def _compiled(function: Function, **options: bool) -> Any:
    jit = functools.partial(numba.njit, function, **_OPTIONS, **options)
    try:
        return jit(cache=True)
    except RuntimeError:
        # Numba found no folder that it may write to, so each process compiles for itself.
        return jit()
