"""Independent tasks run in this process or on a cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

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


def prefetched(futures: Iterator[Result], count: int | None) -> Iterator[Result]:
    """Draw `count` futures before they are needed, or all of them, so that their work is under way."""
    waiting = deque(islice(futures, count))
    while waiting:
        yield waiting.popleft()
        waiting.extend(islice(futures, 1))
