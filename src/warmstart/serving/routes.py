"""The routes. Whatever may wait for the store, or take long, runs in a thread."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Annotated, Any

import anyio
from fastapi import APIRouter, HTTPException, Query, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.convertors import PathConvertor, register_url_convertor

from warmstart import query as queries
from warmstart.data.ids import id_text
from warmstart.errors import UnknownItemError
from warmstart.evaluation.site_report import site_report
from warmstart.events import RETENTION_DAYS
from warmstart.online.receipt import has_met, record_batch
from warmstart.online.schema import LONGEST_TEXT, EventBatch
from warmstart.query import DEFAULT_LENGTH, Answer
from warmstart.recommender import Recommender
from warmstart.rules import filters
from warmstart.serving import bodies, metrics
from warmstart.serving.batching import GROUP, Batcher
from warmstart.serving.lookup import look_up_item, look_up_user
from warmstart.serving.parsing import StrictRoute
from warmstart.serving.recorder import Recorder
from warmstart.serving.scheduling import in_background, is_crowded
from warmstart.serving.worker import ServedModel, Worker

WAITING_WRITES, RECONNECT_EVERY = 256, 25
# A request of more `work` than this is a long one. So many long ones are answered at once, and the rest wait.
SHORT_WORK, LONG_REQUESTS = 4, 8
SHORT_WRITE = 20

_Length = Annotated[int, Query(ge=1, le=bodies.LONGEST_SIDE_LIST)]
_Text = Annotated[str, Query(max_length=LONGEST_TEXT, description="A part of the name. Case and accents are ignored.")]
_Id = Annotated[str, Query(max_length=LONGEST_TEXT)]
_Preview = Annotated[bool, Query(description="Leave this out of the report and of the holdout, as the console does.")]
_Where = Annotated[
    list[str],
    Query(default_factory=list, max_length=bodies.MOST_FILTER_VALUES, description="NAME=VALUE, or with !=, >= or <="),
]


class _AnyText(PathConvertor):
    """An ID may hold slashes and line ends."""

    regex = "(?s:.*)"


register_url_convertor("text", _AnyText())


def faults(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """The HTTP server itself refuses an overlong address, with a 400 in plain text."""
    plain: dict[str, Any] = {"content": {"text/plain": {}}}
    return {status: {"model": bodies.Fault} | (plain if status == 400 else {}) for status in statuses}


def reply(content: object, status: int = 200) -> Response:
    return Response(_encoded(content), status, media_type="application/json")


def _encoded(content: object) -> str:
    """In ASCII, since a query's unknown IDs come back as they were sent, and may not be valid text."""
    return json.dumps(content, separators=(",", ":"))


def query_routes(worker: Worker, recorder: Recorder, shared: bool) -> APIRouter:
    routes = APIRouter(tags=["queries"], responses=faults(413, 415), route_class=StrictRoute)
    batcher, threads = Batcher(), anyio.CapacityLimiter(LONG_REQUESTS)
    turns = count()

    async def respond(
        served: ServedModel, given: list[bodies.QueryBody], preview: bool, join: Callable[[list[str]], str]
    ) -> Response:
        def assigned(part: list[bodies.QueryBody]) -> list[queries.Query]:
            return [each.query() if preview else recorder.assigned(each.query(), served) for each in part]

        def written(asked: list[queries.Query], answers: list[Answer]) -> list[str]:
            pairs = list(zip(asked, answers, strict=True))
            counted = [answer for query, answer in pairs if not (query.is_held_out or preview)]
            metrics.count_answers(served.model_id, counted)
            return [
                _encoded(
                    answer.to_dict()
                    | {"model_id": served.model_id, "request_id": recorder.record(query, answer, served, preview)}
                    | ({"holdout": True} if query.is_held_out else {})
                )
                for query, answer in pairs
            ]

        def answer_long() -> bytes:
            groups = (assigned(given[start : start + GROUP]) for start in range(0, len(given), GROUP))
            answered = [(asked, served.model.pipeline.answer_all(asked)) for asked in groups]
            return join([text for each in answered for text in written(*each)]).encode()

        if len(given) > SHORT_WORK or sum(query.work for query in given) > SHORT_WORK:
            body = await in_background(answer_long, threads)
        else:
            body = join(written(asked := assigned(given), await batcher.answer(served.model, asked))).encode()
        # One worker can accept all of a burst of connections. A client that reconnects finds the idler one.
        closes = shared and (batcher.is_behind or is_crowded()) and next(turns) % RECONNECT_EVERY == 0
        return Response(body, headers={"Connection": "close"} if closes else None, media_type="application/json")

    @routes.post("/recommend", response_model=bodies.AnswerReply)
    async def recommend(query: bodies.QueryBody, preview: _Preview = False) -> Response:
        """A list for one person. IDs that are not known are ignored, and named in the answer."""
        return await respond(worker.served, [query], preview, "".join)

    @routes.post("/recommend/batch", response_model=bodies.BatchReply)
    async def recommend_many(batch: bodies.BatchBody, preview: _Preview = False) -> Response:
        """One answer for each query, in order, all from one model."""
        served = worker.served
        end = f'],"model_id":"{served.model_id}"}}'
        return await respond(served, batch.queries, preview, lambda answers: f'{{"answers":[{",".join(answers)}{end}')

    return routes


def catalogue_routes(worker: Worker, recorder: Recorder, user_search: bool) -> APIRouter:
    routes = APIRouter(tags=["catalogue"], route_class=StrictRoute)

    async def respond(answer: Callable[[ServedModel], Answer], recorded_as: str, preview: bool) -> Response:
        served = worker.served

        def work() -> Response:
            found = answer(served)
            request_id = recorder.record(queries.Query(), replace(found, basis=[recorded_as]), served, preview)
            return reply(found.to_dict() | {"model_id": served.model_id, "request_id": request_id})

        return await in_background(work)

    @routes.get("/similar", response_model=bodies.AnswerReply, responses=faults(404))
    async def similar_items(
        item: _Id, where: _Where, n: _Length = DEFAULT_LENGTH, preview: _Preview = False
    ) -> Response:
        """The items that are most like one."""
        try:
            return await respond(
                lambda served: served.model.similar_items(item, n=n, where=filters(where, "where")), "item", preview
            )
        except UnknownItemError as error:
            raise HTTPException(404, str(error)) from None

    async def look_up(find: Callable[[Recommender, str], dict[str, Any] | None], id_: str, fault: str) -> Response:
        served = worker.served
        if (found := await in_background(lambda: find(served.model, id_text(id_)))) is None:
            raise HTTPException(404, f"{fault} has the ID {id_!r:.80}.")
        return reply(found | {"model_id": served.model_id})

    @routes.get("/item", response_model=bodies.ItemReply, responses=faults(404))
    async def describe_item(id: _Id) -> Response:
        """One item as it is now."""
        return await look_up(look_up_item, id, "no item")

    async def describe_user(id: _Id) -> Response:
        """One user as they are now, with their latest items, unless they are private or erased."""
        return await look_up(look_up_user, id, "no user who may be shown")

    @routes.get("/starters", response_model=bodies.AnswerReply)
    async def starter_items(where: _Where, n: _Length = DEFAULT_LENGTH, preview: _Preview = False) -> Response:
        """Well-known, varied items for a newcomer to pick from."""
        return await respond(
            lambda served: served.model.starter_items(n, where=filters(where, "where")), "starters", preview
        )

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
        return await respond(lambda served: served.search.items(q, n), "search", True)

    async def search_users(q: _Text = "", n: _Length = DEFAULT_LENGTH) -> Response:
        """Users by ID, but for the private and the erased."""
        served = worker.served
        users, degraded = await in_background(lambda: served.search.users(q, n))
        return reply({"users": users, "degraded": degraded, "model_id": served.model_id})

    if user_search:
        routes.get("/users", response_model=bodies.Users)(search_users)
        routes.get("/user", response_model=bodies.UserReply, responses=faults(404))(describe_user)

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

    @routes.post("/events", response_model=bodies.Accepted, responses=faults(413, 415))
    async def take_events(events: bodies.EventsBody) -> Response:
        """Commit all of these events or none. Every later answer reflects them."""
        return await commit(events)

    @routes.delete("/users/{id:text}", response_model=bodies.Accepted, responses=faults(404))
    async def erase_user(id: str, request: Request) -> Response:
        """Delete a user's events, use them as nobody's friend, and keep them out of later fits."""
        events = EventBatch.parse({"erase": [id]})
        # A slash that is not percent-encoded is more likely a slip in the path than a part of the ID.
        is_slip = request.scope["raw_path"].count(b"/") > 2 + request.scope["root_path"].count("/")
        if is_slip and not await anyio.to_thread.run_sync(has_met, worker.served.model.state, events.erase[0]):
            raise HTTPException(404, f"no user has the ID {id!r:.80}. Remove the slash, or write it as %2F.")
        return await commit(events)

    return routes


def report_routes(worker: Worker, recorder: Recorder) -> APIRouter:
    routes = APIRouter(tags=["operations"], responses=faults(503), route_class=StrictRoute)
    threads = anyio.CapacityLimiter(1)

    @routes.get("/report", response_model=bodies.ReportReply)
    async def report(days: Annotated[float, Query(gt=0, le=RETENTION_DAYS)] = RETENTION_DAYS) -> Response:
        """Click-through and conversion, the lift over the holdout, their course over time, and the refits."""
        served = worker.served

        def make() -> dict[str, Any]:
            recorder.flush()
            assert served.model.state.store is not None
            return site_report(served.model.state.store, days)

        return reply(await in_background(make, threads) | {"model_id": served.model_id})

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
