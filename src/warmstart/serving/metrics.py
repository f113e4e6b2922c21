"""Prometheus metrics. Each worker writes its own to the service's folder, and any of them reports the sum."""

import time
from collections.abc import Iterable, Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from warmstart.pipeline.scoring import is_fallback
from warmstart.query import Answer
from warmstart.serving.worker import Worker

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
REQUESTS = Counter("warmstart_requests", "HTTP requests.", ["route", "status"], registry=None)
SECONDS = Histogram("warmstart_request_seconds", "Time to answer.", ["route"], buckets=_BUCKETS, registry=None)
ANSWERS = Counter("warmstart_answers", "Recommendation lists.", ["model_id"], registry=None)
FALLBACKS = Counter("warmstart_fallback_answers", "Lists that fell back on trends.", ["model_id"], registry=None)
DEGRADED = Counter("warmstart_degraded_answers", "Lists made while the store was down.", registry=None)
EVENTS = Counter("warmstart_events", "Events committed.", registry=None)


def count_answers(model_id: str, answers: list[Answer]) -> None:
    ANSWERS.labels(model_id).inc(len(answers))
    FALLBACKS.labels(model_id).inc(sum(is_fallback(answer.basis) for answer in answers))
    if degraded := sum(answer.degraded for answer in answers):
        DEGRADED.inc(degraded)


class Timing:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = time.perf_counter(), 500

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, note_status)
        finally:
            # The route's pattern, since paths hold IDs, and have no end.
            route = getattr(scope.get("route"), "path_format", "other")
            REQUESTS.labels(route, status).inc()
            SECONDS.labels(route).observe(time.perf_counter() - started)


class _Report:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker

    def collect(self) -> Iterator[Metric]:
        counted: Iterable[Metric] = MultiProcessCollector(None).collect()
        totals = {}
        for metric in counted:
            totals[metric.name] = sum(sample.value for sample in metric.samples)
            yield metric
        share = totals.get("warmstart_fallback_answers", 0) / max(1, totals.get("warmstart_answers", 0))
        for name, meaning, value in (
            ("fallback_share", "The share of all lists so far that fell back on trends.", share),
            ("store_up", "Whether the store answers.", self._worker.store_answers),
            ("model_refused", "Whether the file at the model's path was refused.", bool(self._worker.pointer.refused)),
        ):
            yield GaugeMetricFamily(f"warmstart_{name}", meaning, float(value))


def report(worker: Worker) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Report(worker))
    return generate_latest(registry)
