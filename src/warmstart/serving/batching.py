"""One thread answers all of a worker's short requests, taking together those that wait.

Several threads would only fight over the interpreter, and a group needs only one look at the store.
"""

import asyncio
import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from typing import NamedTuple

from warmstart.query import Answer, Query
from warmstart.recommender import Recommender

GROUP = 16


class _Job(NamedTuple):
    model: Recommender
    queries: Sequence[Query]
    answers: Future[list[Answer]]


class Batcher:
    def __init__(self) -> None:
        self._waiting, self._arrived = deque[_Job](), threading.Condition()
        threading.Thread(target=self._work, daemon=True).start()

    @property
    def is_behind(self) -> bool:
        return bool(self._waiting)

    async def answer(self, model: Recommender, queries: Sequence[Query]) -> list[Answer]:
        job = _Job(model, queries, Future())
        with self._arrived:
            self._waiting.append(job)
            self._arrived.notify()
        return await asyncio.wrap_future(job.answers)

    def _work(self) -> None:
        while True:
            _answer([job for job in self._next_group() if job.answers.set_running_or_notify_cancel()])

    def _next_group(self) -> list[_Job]:
        with self._arrived:
            self._arrived.wait_for(lambda: self._waiting)
            jobs, waiting = [self._waiting.popleft()], self._waiting
            while waiting and waiting[0].model is jobs[0].model and sum(len(job.queries) for job in jobs) < GROUP:
                jobs.append(waiting.popleft())
            return jobs


def _answer(jobs: list[_Job]) -> None:
    done = 0
    try:
        answers = jobs[0].model.pipeline.answer(query for job in jobs for query in job.queries) if jobs else iter(())
        for job in jobs:
            job.answers.set_result([next(answers) for _ in job.queries])
            done += 1
    except Exception as error:
        if len(jobs) == 1:
            jobs[0].answers.set_exception(error)
            return
        # One caller's mistake must not fail the others.
        for job in jobs[done:]:
            _answer([job])
