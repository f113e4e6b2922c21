"""What is refused before any route sees it."""

import asyncio
import hmac
import re
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from warmstart.serving.bodies import LARGEST_BODY
from warmstart.serving.settings import ServiceSettings

# Everything else is a data route, so a new route is guarded unless it is added here.
OPEN = re.compile(r"/(|health|ready|metrics|docs|openapi\.json|(page|static-offline-docs)/[\w.-]+)")
_ADDRESS = re.compile(r"localhost|[\d.]+|\[[\da-f:.]+\]")
LINGER_SECONDS = 2


class RefusalError(Exception):
    def __init__(self, status: int, detail: str) -> None:
        headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
        self.response = JSONResponse({"detail": detail}, status, headers)


class Guard:
    def __init__(self, app: ASGIApp, settings: ServiceSettings) -> None:
        self._app, self._key, self._hosts = app, settings.key, {host.lower() for host in settings.hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        try:
            if self._key is None:
                self._check_host(headers)
            if not OPEN.fullmatch(scope["path"].removeprefix(scope["root_path"])):
                _check_origin(headers) if self._key is None else _check_key(headers, self._key)
            if scope["method"] == "POST":
                receive = await _read_body(headers, receive)
        except RefusalError as refusal:
            return await _refuse(refusal.response, receive, send)
        return await self._app(scope, receive, send)

    def _check_host(self, headers: Headers) -> None:
        """A foreign page can point its own name at this machine, and so seem to be of the same origin."""
        name = re.sub(r":\d*$", "", headers.get("host", "localhost").lower())
        if name not in self._hosts and not _ADDRESS.fullmatch(name):
            raise RefusalError(
                403, f"without a key, this service is not reached as {name!r}. Give it --allow-host NAME."
            )


def _check_origin(headers: Headers) -> None:
    own = headers.get("host", "")
    if headers.get("origin", f"http://{own}") not in (f"http://{own}", f"https://{own}") or (
        headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    ):
        raise RefusalError(403, "other sites' pages cannot use this service. Call it from your server.")


def _check_key(headers: Headers, key: str) -> None:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    offered = token.strip() if scheme.lower() == "bearer" else "", headers.get("x-api-key", "")
    if not any(hmac.compare_digest(each.encode(), key.encode()) for each in offered):
        raise RefusalError(401, "the API key is missing or wrong. Send the header `Authorization: Bearer KEY`.")


async def _read_body(headers: Headers, receive: Receive) -> Receive:
    too_large = RefusalError(413, f"the body is over {LARGEST_BODY:,} bytes. Send it in several requests.")
    if int(headers.get("content-length", 0)) > LARGEST_BODY:
        raise too_large
    # A browser sends JSON to another site only if that site agrees.
    if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise RefusalError(415, "the body must be JSON. Send the header `Content-Type: application/json`.")
    messages: list[Message] = []
    size = 0
    while not messages or messages[-1].get("more_body"):
        messages.append(await receive())
        if (size := size + len(messages[-1].get("body", b""))) > LARGEST_BODY:
            raise too_large
    messages.reverse()

    async def replay() -> Message:
        return messages.pop() if messages else await receive()

    return replay


async def _refuse(response: JSONResponse, receive: Receive, send: Send) -> None:
    """Closing on a client that is still sending would lose the answer, so the rest is read for a moment."""
    await send({"type": "http.response.start", "status": response.status_code, "headers": response.raw_headers})
    await send({"type": "http.response.body", "body": response.body, "more_body": True})
    with suppress(TimeoutError):
        async with asyncio.timeout(LINGER_SECONDS):
            while (await receive()).get("more_body"):
                pass
    await send({"type": "http.response.body"})
