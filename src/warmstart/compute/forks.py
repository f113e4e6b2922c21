"""Locks, threads and connections do not survive a fork, so their owners put them in order around one."""

import os
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Protocol


class ForkAware(Protocol):
    def across_fork(self) -> AbstractContextManager[None]:
        """It is entered before a fork, and left after it, in the parent and in the child."""


_owners: weakref.WeakSet[ForkAware] = weakref.WeakSet()
register: Callable[[ForkAware], None] = _owners.add
_entered: list[ExitStack] = []


def _before() -> None:
    stack = ExitStack()
    try:
        for owner in list(_owners):
            stack.enter_context(owner.across_fork())
    finally:
        _entered.append(stack)


def _after() -> None:
    _entered.pop().close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_parent=_after, after_in_child=_after)
