"""A route that refuses parameters which it does not take, and reads a large body off the event loop."""

import inspect
import json
from collections import Counter
from collections.abc import Callable, Coroutine
from typing import Any, get_args

import anyio
from fastapi import HTTPException, Request, Response
from fastapi.routing import APIRoute
from pydantic import ValidationError

from warmstart.errors import first_fault, unknown_name
from warmstart.online.schema import EventBatch, Message
from warmstart.serving.scheduling import in_background

SMALL_BODY = 2048


class StrictRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, known = super().get_route_handler(), [each.alias for each in self.dependant.query_params]
        types = {name: each.annotation for name, each in inspect.signature(self.endpoint).parameters.items()}
        repeatable = {name for name, type_ in types.items() if list[str] in get_args(type_)}
        body_type = next((each for each in types.values() if inspect.isclass(each) and issubclass(each, Message)), None)

        async def check_and_handle(request: Request) -> Response:
            for name, count in Counter(name for name, _ in request.query_params.multi_items()).items():
                if name not in known:
                    cause = unknown_name("parameter", name[:100], known)
                    raise HTTPException(
                        422, cause if known else f"unknown parameter {name[:100]!r}: this route takes none."
                    )
                if count > 1 and name not in repeatable:
                    raise HTTPException(422, f"the parameter {name!r} is given {count} times. Give it once.")
            return await handle(request if body_type is None else _ParsedRequest(request, body_type))

        return check_and_handle


class _ParsedRequest(Request):
    """Its `json` is already the route's type, which leaves FastAPI nothing to check."""

    def __init__(self, request: Request, body_type: type[Message]) -> None:
        super().__init__(request.scope, request.receive)
        self._body_type = body_type

    async def json(self) -> Any:
        body = await self.body()
        if len(body) > SMALL_BODY:
            return await in_background(lambda: _parse(body, self._body_type))
        # Even a short event may have a date that takes DuckDB to read.
        if issubclass(self._body_type, EventBatch) and b'"time"' in body:
            return await anyio.to_thread.run_sync(_parse, body, self._body_type)
        return _parse(body, self._body_type)


def _parse(body: bytes, body_type: type[Message]) -> Message:
    try:
        # The parser holds the interpreter until it calls a Python function, as it now does for each object.
        content = json.loads(body, object_hook=lambda parsed: parsed)
    except json.JSONDecodeError as error:
        raise HTTPException(422, f"the body is not valid JSON ({error.msg} at character {error.pos + 1}).") from None
    except RecursionError:
        raise HTTPException(400, "the body nests hundreds of levels deep, and no request needs over five.") from None
    try:
        return body_type.model_validate(content)
    except ValidationError as error:
        raise HTTPException(422, first_fault(error.errors()[:2])) from None
