"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning, so that divergence shows.
_FAST_MATH = {"reassoc", "contract"}

# A kernel that needs scratch space deals its rows out to this many lanes, and each lane reuses its own.
LANES = 64

prange = cast("Callable[[int], range]", numba.prange)


def serial(function: Function) -> Function:
    return cast("Function", numba.njit(cache=True, nogil=True, fastmath=_FAST_MATH)(function))


def parallel(function: Function) -> Function:
    """For fitting only: Numba's thread pool can abort under a threaded server or after a fork."""
    return cast("Function", numba.njit(cache=True, parallel=True, fastmath=_FAST_MATH)(function))
