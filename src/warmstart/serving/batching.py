"""One thread answers all of a worker's short requests, taking together those that wait.

Several threads would only fight over the interpreter, and a group needs only one look at the store. For the same
reason, requests go to that thread and come back in groups, so that it and the event loop mostly take turns.
"""

import asyncio
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from warmstart.query import Answer, Query
from warmstart.recommender import Recommender

GROUP = 16


class _Job(NamedTuple):
    model: Recommender
    queries: Sequence[Query]
    answers: asyncio.Future[list[Answer]]


class Batcher:
    def __init__(self) -> None:
        self._waiting, self._thread = deque[_Job](), ThreadPoolExecutor(1)
        self._was_crowded = False
        self._working: asyncio.Task[None] | None = None

    @property
    def is_behind(self) -> bool:
        return self._was_crowded or bool(self._waiting)

    async def answer(self, model: Recommender, queries: Sequence[Query]) -> list[Answer]:
        self._waiting.append(job := _Job(model, queries, asyncio.get_running_loop().create_future()))
        if self._working is None or self._working.done():
            self._working = asyncio.create_task(self._work())
        return await job.answers

    async def _work(self) -> None:
        while waiting := self._waiting:
            jobs = [waiting.popleft()]
            while waiting and waiting[0].model is jobs[0].model and sum(len(job.queries) for job in jobs) < GROUP:
                jobs.append(waiting.popleft())
            if not (jobs := [job for job in jobs if not job.answers.cancelled()]):
                continue
            results = await asyncio.get_running_loop().run_in_executor(self._thread, _answers, jobs)
            self._was_crowded = len(jobs) > GROUP // 2
            for job, result in zip(jobs, results, strict=True):
                if job.answers.cancelled():
                    continue
                job.answers.set_exception(result) if isinstance(result, Exception) else job.answers.set_result(result)
            await asyncio.sleep(0)


def _answers(jobs: list[_Job]) -> list[list[Answer] | Exception]:
    results: list[list[Answer] | Exception] = []
    try:
        answers = jobs[0].model.pipeline.answer(query for job in jobs for query in job.queries)
        for job in jobs:
            results.append([next(answers) for _ in job.queries])
    except Exception as error:
        # One caller's mistake must not fail the others.
        results += [error] if len(jobs) == 1 else [_answers([job])[0] for job in jobs[len(results) :]]
    return results
