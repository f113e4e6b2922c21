"""One worker's application."""

import multiprocessing
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline

from warmstart.errors import StoreError, WarmstartError, first_fault
from warmstart.serving import routes
from warmstart.serving.guard import Guard
from warmstart.serving.metrics import Timing
from warmstart.serving.prefix import Prefix
from warmstart.serving.recorder import EXPIRY_SECONDS, FLUSH_SECONDS, Recorder
from warmstart.serving.repeating import repeating
from warmstart.serving.settings import ServiceSettings
from warmstart.serving.worker import Worker
from warmstart.version import __version__

TICK_SECONDS = 0.2
PAGE = Path(__file__).parent / "page"
PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-cache",
}


def create_app(settings: ServiceSettings, worker: Worker) -> FastAPI:
    recorder = Recorder(settings, worker)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with (
            repeating(worker.tick, TICK_SECONDS),
            repeating(recorder.flush, FLUSH_SECONDS, at_end=True),
            repeating(lambda: worker.served.model.state.expire_impressions(), EXPIRY_SECONDS),
        ):
            yield

    app = FastAPIOffline(
        title="warmstart",
        summary="Recommendations for people who have almost no history.",
        version=__version__,
        redoc_url=None,
        redirect_slashes=False,
        lifespan=lifespan,
        exception_handlers={WarmstartError: _explain, RequestValidationError: _explain},
        generate_unique_id_function=lambda route: route.name,
        swagger_ui_parameters={"validatorUrl": None},
    )
    # The guard checks the key. This tells the docs about it.
    keyed = [] if settings.key is None else [Depends(HTTPBearer(auto_error=False))]
    for router in (
        routes.query_routes(worker, recorder, shared=multiprocessing.parent_process() is not None),
        routes.event_routes(worker),
        routes.catalogue_routes(worker, recorder, settings.user_search),
        routes.report_routes(worker, recorder),
    ):
        app.include_router(router, dependencies=keyed, responses=routes.faults(400, 401 if keyed else 403, 422))
    app.include_router(routes.operation_routes(worker))
    if settings.page:
        for file in PAGE.iterdir():
            app.add_route(
                "/" if file.suffix == ".html" else f"/page/{file.name}", partial(_send, file), include_in_schema=False
            )
    app.add_middleware(Guard, settings)
    app.add_middleware(Timing)
    if settings.root_path:
        app.add_middleware(Prefix, settings.root_path)
    return app


async def _send(file: Path, _: Request) -> Response:
    return FileResponse(file, headers=PAGE_HEADERS)


async def _explain(_: Request, error: Exception) -> Response:
    detail = str(error)
    if isinstance(error, RequestValidationError):
        detail = first_fault([{**each, "loc": each["loc"][1:]} for each in error.errors()[:2]])
    return routes.reply({"detail": detail}, 503 if isinstance(error, StoreError) else 422)
