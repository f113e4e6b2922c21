import os
from typing import Annotated

from typer import Option

from warmstart.cli.opening import ModelPath, NewStore, OwnModel
from warmstart.cli.shared import STORE_VARIABLE
from warmstart.errors import WarmstartError

_STORE_HELP = "The SQLite file or PostgreSQL URL for the events. By default the model's own, or else MODEL.db."
_REFIT_HELP = "auto, an interval such as 6h, or off. By default auto for a model from `init`, and otherwise off."


def serve(
    path: ModelPath,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    host: Annotated[str, Option(help="The address to listen on. Beyond loopback, an API key is needed.")] = "127.0.0.1",
    store: Annotated[str | None, Option(metavar="URL", envvar=STORE_VARIABLE, help=_STORE_HELP)] = None,
    new_store: NewStore = False,
    workers: Annotated[int, Option(min=1, help="Processes. Each can keep one core busy.")] = 1,
    refit: Annotated[str | None, Option(metavar="WHEN", help=_REFIT_HELP)] = None,
    holdout: Annotated[float, Option(metavar="SHARE", help="This share of the users get the trending list.")] = 0.0,
    root_path: Annotated[str, Option(metavar="PREFIX", help="The path under which a proxy serves the routes.")] = "",
    page: Annotated[bool, Option(help="Whether / is the console.")] = True,
    user_search: Annotated[bool, Option(help="Whether users' IDs can be searched and looked up.")] = True,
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
    from warmstart.serving.prefix import checked_prefix
    from warmstart.serving.server import run
    from warmstart.serving.settings import KEY_VARIABLE, RefitPolicy, ServiceSettings

    if not 0 <= holdout < 1:
        raise WarmstartError(f"--holdout is a share of the users from 0 to under 1, such as 0.05, not {holdout:g}.")
    settings = ServiceSettings(
        path=path,
        own_model=model,
        key=os.environ.get(KEY_VARIABLE),
        hosts=[host, *(allowed_hosts or ())],
        page=page,
        user_search=user_search,
        refit=None if refit is None else RefitPolicy.parse(refit),
        holdout=holdout,
        root_path=checked_prefix(root_path),
    )
    run(settings, store, new_store, host, port, workers, allow_no_key)
