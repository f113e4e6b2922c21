"""Helper processes on this machine take a share of the tasks that hold the interpreter."""

import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, wait
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from warmstart.compute.threads import limited, thread_count
from warmstart.compute.workers import Job, Result, Shared, Workers, prefetched

START_SECONDS = 0.5
"""Work that is over by then starts no helper."""
JOBS_AHEAD, CHECK_SECONDS = 4, 0.1
HELPER_ENTRIES, MOST_ENTRIES = 1_500_000, 12_000_000
"""A helper takes the memory of so many interactions beside its data, and all together may take the second number's."""
# Unlike multiprocessing, this neither imports the caller's script nor outlives the caller.
_HELPER = f"import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); import {__name__} as m; m.take_jobs()"


class Processes(Workers):
    """The caller runs tasks until there is a helper for every thread, since a busy caller feeds its helpers slowly.

    A task that a helper fails is run again here, so that its error is raised here.
    """

    def __init__(self, entries: int) -> None:
        """Each helper holds a copy of data with so many interactions and ties."""
        self._threads = threads = thread_count()
        self._helpers = min(threads * (threads > 1), MOST_ENTRIES // (entries + HELPER_ENTRIES))

    def map(
        self,
        task: Callable[[Shared, Job], Result],
        shared: Shared,
        jobs: Iterable[Job],
        *,
        if_fatal: Callable[[Job, str], Result] | None = None,
    ) -> Generator[Result, None, None]:
        if not self._helpers:
            yield from super().map(task, shared, jobs)
            return
        waiting, is_over = SimpleQueue[tuple[Any, Future[Result]] | None](), threading.Event()
        start, children = pickle.dumps(sys.path) + pickle.dumps((task, shared), pickle.HIGHEST_PROTOCOL), list[Any]()
        ready: set[int] = set()
        for _ in range(self._helpers):
            threading.Thread(target=_feed, args=(start, waiting, is_over, children, ready), daemon=True).start()

        def submitted(job: Job) -> tuple[Job, Future[Result]]:
            waiting.put(entry := (job, Future[Result]()))
            return entry

        try:
            for job, future in prefetched(map(submitted, jobs), JOBS_AHEAD * (self._helpers + 1)):
                while not future.done():
                    if len(ready) == self._threads:
                        wait([future], CHECK_SECONDS)
                        continue
                    try:
                        entry = waiting.get_nowait()
                    except Empty:
                        break
                    assert entry is not None
                    entry[1].set_result(task(shared, entry[0]))
                yield task(shared, job) if future.exception() else future.result()
        finally:
            is_over.set()
            for child in children:
                child.kill()
            for _ in range(self._helpers):
                waiting.put(None)


def _feed(
    start: bytes, waiting: SimpleQueue[Any], is_over: threading.Event, children: list[Any], ready: set[int]
) -> None:
    if is_over.wait(START_SECONDS):
        return
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    entry = None
    with suppress(Exception), subprocess.Popen([sys.executable, "-P", "-c", _HELPER], **pipes) as child:
        children.append(child)
        assert child.stdin is not None
        assert child.stdout is not None
        child.stdin.write(start)
        child.stdin.flush()
        pickle.load(child.stdout)
        ready.add(threading.get_ident())
        while not is_over.is_set() and (entry := waiting.get()) is not None:
            pickle.dump(entry[0], child.stdin)
            child.stdin.flush()
            entry[1].set_result(pickle.load(child.stdout))
    ready.discard(threading.get_ident())
    if entry is not None and not entry[1].done():
        entry[1].set_exception(ChildProcessError())


def take_jobs() -> None:
    """This is a helper's whole life. It ends when its pipes close."""
    (task, shared), results = pickle.load(sys.stdin.buffer), sys.stdout.buffer
    sys.stdout, result = sys.stderr, None
    with limited(1):
        while True:
            pickle.dump(result, results, pickle.HIGHEST_PROTOCOL)
            results.flush()
            del result
            result = task(shared, pickle.load(sys.stdin.buffer))
