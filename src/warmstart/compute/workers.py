"""Independent tasks run in this process or on a cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, TypeVar

from warmstart.compute.threads import checked_threads, limited
from warmstart.errors import require_extra

Shared = TypeVar("Shared")
Job = TypeVar("Job")
Result = TypeVar("Result")


class Workers:
    """The base class runs tasks in this process, and draws each job only when the one before it is done."""

    remote = False

    def map(
        self,
        task: Callable[[Shared, Job], Result],
        shared: Shared,
        jobs: Iterable[Job],
        *,
        if_fatal: Callable[[Job, str], Result] | None = None,
    ) -> Iterator[Result]:
        """Yield the results in order. `if_fatal` gives that of a job which kills every worker that tries it."""
        return (task(shared, job) for job in jobs)

    def stream(self, task: Callable[[Shared, Job], Result], shared: Shared, jobs: Iterable[Job]) -> Iterator[Result]:
        """This is `map` for jobs and results that are too many to hold at once."""
        return self.map(task, shared, jobs)


HERE = Workers()


@contextmanager
def workers_at(cluster: Any, threads: int | None) -> Iterator[Workers]:
    """`cluster` is None, `"local"`, a Dask scheduler's address, or a Dask client."""
    with limited(threads):
        if cluster is None:
            yield HERE
            return
        require_extra("cluster", "a cluster", "distributed")
        from warmstart.compute.dask import connected

        with connected(cluster, checked_threads(threads) or 1) as workers:
            yield workers


def prefetched(futures: Iterator[Result], count: int | None) -> Iterator[Result]:
    """Draw `count` futures before they are needed, or all of them, so that their work is under way."""
    waiting = deque(islice(futures, count))
    while waiting:
        yield waiting.popleft()
        waiting.extend(islice(futures, 1))
