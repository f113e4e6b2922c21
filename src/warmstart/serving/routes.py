"""The routes. Whatever may wait for the store, or take long, runs in a thread."""

import json
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Annotated, Any

import anyio
from fastapi import APIRouter, HTTPException, Query, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.convertors import PathConvertor, register_url_convertor

from warmstart.errors import WarmstartError
from warmstart.online.receipt import has_met, record_batch
from warmstart.online.schema import LONGEST_TEXT, EventBatch
from warmstart.query import DEFAULT_LENGTH, Answer, filters
from warmstart.serving import bodies, metrics
from warmstart.serving.batching import GROUP, Batcher
from warmstart.serving.parsing import StrictRoute
from warmstart.serving.scheduling import in_background, is_crowded
from warmstart.serving.worker import ServedModel, Worker

WAITING_WRITES, RECONNECT_EVERY = 256, 25
# A request of more `work` than this is a long one. So many long ones are answered at once, and the rest wait.
SHORT_WORK, LONG_REQUESTS = 4, 8
SHORT_WRITE = 20

_Length = Annotated[int, Query(ge=1, le=bodies.LONGEST_SIDE_LIST)]
_Text = Annotated[str, Query(max_length=LONGEST_TEXT, description="A part of the name. Case and accents are ignored.")]
_Where = Annotated[
    list[str], Query(default_factory=list, max_length=bodies.MOST_FILTER_VALUES, description="NAME=VALUE")
]


class _AnyText(PathConvertor):
    """An ID may hold slashes and line ends."""

    regex = "(?s:.*)"


register_url_convertor("text", _AnyText())


def faults(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": bodies.Fault} for status in statuses}


def reply(content: object, status: int = 200) -> Response:
    return Response(_encoded(content), status, media_type="application/json")


def _encoded(content: object) -> str:
    """In ASCII, since a query's unknown IDs come back as they were sent, and may not be valid text."""
    return json.dumps(content, separators=(",", ":"))


def _shown(answer: Answer, served: ServedModel) -> dict[str, Any]:
    return answer.to_dict() | {"model_id": served.model_id}


def _written(answers: list[Answer], served: ServedModel) -> list[str]:
    metrics.count_answers(served.model_id, answers)
    return [_encoded(_shown(answer, served)) for answer in answers]


def _answer_long(served: ServedModel, queries: list[bodies.QueryBody]) -> list[str]:
    groups = (queries[start : start + GROUP] for start in range(0, len(queries), GROUP))
    answered = (served.model.pipeline.answer_all(each.query() for each in group) for group in groups)
    return [text for answers in answered for text in _written(answers, served)]


def query_routes(worker: Worker, shared: bool) -> APIRouter:
    routes = APIRouter(tags=["queries"], responses=faults(400, 413, 415), route_class=StrictRoute)
    batcher, threads = Batcher(), anyio.CapacityLimiter(LONG_REQUESTS)
    turns = count()

    async def respond(
        served: ServedModel, queries: list[bodies.QueryBody], join: Callable[[list[str]], str]
    ) -> Response:
        if len(queries) > SHORT_WORK or sum(query.work for query in queries) > SHORT_WORK:
            body = await in_background(lambda: join(_answer_long(served, queries)).encode(), threads)
        else:
            body = join(
                _written(await batcher.answer(served.model, [each.query() for each in queries]), served)
            ).encode()
        # One worker can accept all of a burst of connections. A client that reconnects finds the idler one.
        closes = shared and (batcher.is_behind or is_crowded()) and next(turns) % RECONNECT_EVERY == 0
        return Response(body, headers={"Connection": "close"} if closes else None, media_type="application/json")

    @routes.post("/recommend", response_model=bodies.AnswerReply)
    async def recommend(query: bodies.QueryBody) -> Response:
        """A list for one person. IDs that are not known are ignored, and named in the answer."""
        return await respond(worker.served, [query], "".join)

    @routes.post("/recommend/batch", response_model=bodies.BatchReply)
    async def recommend_many(batch: bodies.BatchBody) -> Response:
        """One answer for each query, in order, all from one model."""
        served = worker.served
        end = f'],"model_id":"{served.model_id}"}}'
        return await respond(served, batch.queries, lambda answers: f'{{"answers":[{",".join(answers)}{end}')

    return routes


def catalogue_routes(worker: Worker, user_search: bool) -> APIRouter:
    routes = APIRouter(tags=["catalogue"], route_class=StrictRoute)

    async def respond(answer: Callable[[ServedModel], Answer]) -> Response:
        served = worker.served
        return await in_background(lambda: reply(_shown(answer(served), served)))

    @routes.get("/similar", response_model=bodies.AnswerReply, responses=faults(404))
    async def similar_items(
        item: Annotated[str, Query(max_length=LONGEST_TEXT)], n: _Length = DEFAULT_LENGTH
    ) -> Response:
        """The items that are most like one."""
        try:
            return await respond(lambda served: served.model.similar_items(item, n=n))
        except WarmstartError as error:
            raise HTTPException(404, str(error)) from None

    @routes.get("/starters", response_model=bodies.AnswerReply)
    async def starter_items(where: _Where, n: _Length = DEFAULT_LENGTH) -> Response:
        """Well-known, varied items for a newcomer to pick from."""
        return await respond(lambda served: served.model.starter_items(n, where=filters(where, "where")))

    @routes.get("/interests", response_model=bodies.Interests)
    async def starter_interests(
        attribute: Annotated[str | None, Query(max_length=LONGEST_TEXT)] = None, n: _Length = DEFAULT_LENGTH
    ) -> Response:
        """The values that are worth offering a newcomer as interests."""
        served = worker.served
        offered = await in_background(lambda: served.model.starter_interests(n, attribute=attribute))
        return reply({"interests": offered, "model_id": served.model_id})

    @routes.get("/items", response_model=bodies.AnswerReply)
    async def search_items(q: _Text = "", n: _Length = DEFAULT_LENGTH) -> Response:
        """Items by title or ID. A score is the number of users, so without `q` this is the popular list."""
        return await respond(lambda served: served.search.items(q, n))

    async def search_users(q: _Text = "", n: _Length = DEFAULT_LENGTH) -> Response:
        """Users by ID, but for the private and the erased."""
        served = worker.served
        users, degraded = await in_background(lambda: served.search.users(q, n))
        return reply({"users": users, "degraded": degraded, "model_id": served.model_id})

    if user_search:
        routes.get("/users", response_model=bodies.Users)(search_users)

    @routes.get("/model", response_model=bodies.Description)
    def describe_model() -> Response:
        """The model in use, and why the file at its path was refused, if it was."""
        served = worker.served
        return reply(served.model.describe() | {"model_id": served.model_id, "refused": worker.pointer.refused})

    return routes


def event_routes(worker: Worker) -> APIRouter:
    routes = APIRouter(tags=["events"], responses=faults(503), route_class=StrictRoute)

    # Writes that wait for the store must not use up the threads of the other routes.
    threads = anyio.CapacityLimiter(WAITING_WRITES)

    async def commit(events: EventBatch) -> Response:
        served = worker.served
        take = partial(record_batch, served.model.state, events)
        is_long = len(events) > SHORT_WRITE or bool(events.items) or any(user.attributes for user in events.users)
        receipt = await (in_background(take, threads) if is_long else anyio.to_thread.run_sync(take, limiter=threads))
        metrics.EVENTS.inc(len(events))
        return reply({"accepted": len(events), **receipt._asdict(), "model_id": served.model_id})

    @routes.post("/events", response_model=bodies.Accepted, responses=faults(400, 413, 415))
    async def take_events(events: bodies.EventsBody) -> Response:
        """Commit all of these events or none. Every later answer reflects them."""
        return await commit(events)

    @routes.delete("/users/{id:text}", response_model=bodies.Accepted, responses=faults(404))
    async def erase_user(id: str, request: Request) -> Response:
        """Delete a user's events, use them as nobody's friend, and keep them out of later fits."""
        events = EventBatch.parse({"erase": [id]})
        # A slash that is not percent-encoded is more likely a slip in the path than a part of the ID.
        is_slip = request.scope["raw_path"].count(b"/") > 2
        if is_slip and not await anyio.to_thread.run_sync(has_met, worker.served.model.state, events.erase[0]):
            raise HTTPException(404, f"no user has the ID {id!r:.80}. Remove the slash, or write it as %2F.")
        return await commit(events)

    return routes


def operation_routes(worker: Worker) -> APIRouter:
    routes = APIRouter(tags=["operations"])

    def status(store_answers: bool) -> dict[str, str]:
        return {"status": "ok" if store_answers else "degraded", "model_id": worker.served.model_id}

    @routes.get("/health", response_model=bodies.Health)
    async def health() -> Response:
        """200 whenever queries can be answered, even if the store is down."""
        return reply(status(worker.store_answers))

    @routes.get("/ready", response_model=bodies.Health, responses={503: {"model": bodies.Health}})
    def ready() -> Response:
        """200 only if the store answers too."""
        store_answers = worker.served.model.state.catch_up()
        return reply(status(store_answers), 200 if store_answers else 503)

    @routes.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
    def report_metrics() -> Response:
        """For Prometheus, summed over the workers."""
        return Response(metrics.report(worker), media_type=CONTENT_TYPE_LATEST)

    return routes
