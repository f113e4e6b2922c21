"""Serving under a proxy's path prefix, whether the proxy strips it or passes it on."""

from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send


class Prefix:
    def __init__(self, app: ASGIApp, prefix: str) -> None:
        self._app, self._prefix = app, prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            if scope["path"] == self._prefix:
                return await RedirectResponse(f"{self._prefix}/")(scope, receive, send)
            if not scope["path"].startswith(f"{self._prefix}/"):
                scope["path"], scope["raw_path"] = (
                    self._prefix + scope["path"],
                    self._prefix.encode() + scope["raw_path"],
                )
            scope["root_path"] = self._prefix
        return await self._app(scope, receive, send)
