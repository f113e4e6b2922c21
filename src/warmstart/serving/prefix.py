"""Serving under a proxy's path prefix, whether the proxy strips it or passes it on."""

import re

from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from warmstart.errors import WarmstartError

_ROUTES = (
    "recommend similar starters interests item items user users model events report health ready metrics docs page"
)


def checked_prefix(prefix: str) -> str:
    """One that begins as a route does could not be told from that route once a proxy has stripped it."""
    if not re.fullmatch(r"(/[\w~-][\w.~-]*)*/?", prefix, re.ASCII):
        raise WarmstartError(f"--root-path is the start of a path, such as /recs, not {prefix!r}.")
    if (first := prefix.strip("/").partition("/")[0]) in _ROUTES.split():
        raise WarmstartError(
            f"--root-path cannot begin with /{first}, which is a route. Choose another, such as /recs."
        )
    return prefix.rstrip("/")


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
