import os
from typing import Annotated

from typer import Option

from warmstart.cli.opening import ModelPath, NewStore, OwnModel
from warmstart.cli.shared import STORE_VARIABLE

_STORE_HELP = "The SQLite file or PostgreSQL URL for the events. By default the model's own, or else MODEL.db."


def serve(
    path: ModelPath,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    host: Annotated[str, Option(help="The address to listen on. Beyond loopback, an API key is needed.")] = "127.0.0.1",
    store: Annotated[str | None, Option(metavar="URL", envvar=STORE_VARIABLE, help=_STORE_HELP)] = None,
    new_store: NewStore = False,
    workers: Annotated[int, Option(min=1, help="Processes. Each can keep one core busy.")] = 1,
    page: Annotated[bool, Option(help="Whether / is a page for trying the model.")] = True,
    user_search: Annotated[bool, Option(help="Whether users' IDs can be searched.")] = True,
    allow_no_key: Annotated[bool, Option("--allow-no-key", help="Listen beyond loopback without a key.")] = False,
    allowed_hosts: Annotated[
        list[str] | None,
        Option("--allow-host", metavar="NAME", help="A name by which a keyless service is reached; repeatable."),
    ] = None,
    model: OwnModel = None,
) -> None:
    """Answer queries and take events over HTTP. A new file at MODEL's path is swapped in.

    With WARMSTART_API_KEY in the environment, every data route needs that key.
    """
    from warmstart.serving.server import run
    from warmstart.serving.settings import KEY_VARIABLE, ServiceSettings

    settings = ServiceSettings(
        path=path,
        own_model=model,
        key=os.environ.get(KEY_VARIABLE),
        hosts=[host, *(allowed_hosts or ())],
        page=page,
        user_search=user_search,
    )
    run(settings, store, new_store, host, port, workers, allow_no_key)
