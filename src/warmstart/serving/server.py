"""The first process: it checks what it was given, holds the port, watches the model file, and runs the workers."""

import logging.config
import os
import signal
import socket
from ipaddress import ip_address
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import uvicorn
from uvicorn.supervisors import Multiprocess

from warmstart.data.live.store.facts import Store
from warmstart.errors import WarmstartError
from warmstart.serving.copies import Publisher
from warmstart.serving.repeating import LOG, repeating
from warmstart.serving.settings import KEY_VARIABLE, SETTINGS_VARIABLE, Settings

WATCH_SECONDS, SHUTDOWN_SECONDS = 0.3, 30
# Longer than a load balancer's usual minute, so that the balancer is the one that closes an idle connection.
IDLE_SECONDS = 75
LOGGING: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "handlers": {"stderr": {"class": "logging.StreamHandler"}},
    "loggers": {
        LOG.name: {"handlers": ["stderr"], "level": "INFO"},
        "uvicorn": {"handlers": ["stderr"], "level": "WARNING"},
    },
}


def run(settings: Settings, host: str, port: int, workers: int, allow_no_key: bool) -> None:
    key = settings.key
    if key is not None and not (key and key == key.strip() and key.isascii() and key.isprintable()):
        raise WarmstartError(
            f"{KEY_VARIABLE} is empty, or could not be sent in a header. Set it to ASCII letters, digits and "
            "punctuation, or unset it."
        )
    logging.config.dictConfig(LOGGING)
    with (
        _bind(host, port, anywhere=allow_no_key or key is not None) as listener,
        TemporaryDirectory(prefix="warmstart-serve-") as folder,
    ):
        settings = settings.model_copy(update={"folder": Path(folder)})
        publisher = Publisher(settings)
        store = Store(settings.store, create=True).name
        os.environ.update({SETTINGS_VARIABLE: settings.model_dump_json(), "PROMETHEUS_MULTIPROC_DIR": folder})
        os.environ.setdefault("OMP_NUM_THREADS", "1")
        config = uvicorn.Config(
            "warmstart.serving.app:create_app",
            factory=True,
            lifespan="on",
            ws="none",
            workers=workers,
            log_config=LOGGING,
            # Paths hold users' IDs.
            access_log=False,
            timeout_keep_alive=IDLE_SECONDS,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
            # A worker is silent while it imports, or compiles a kernel.
            timeout_worker_healthcheck=120,
        )
        listener.listen(config.backlog)
        address, port = listener.getsockname()[:2]
        url = f"http://{f'[{address}]' if ':' in address else address}:{port}"
        LOG.info("Serving model %s at %s (API docs at /docs). Events are kept in %s.", publisher.model_id, url, store)
        with repeating(publisher.watch, WATCH_SECONDS):
            if not (_run_workers if workers > 1 else _run_here)(config, listener):
                raise WarmstartError("a worker could not start, for the reason above.")


def _bind(host: str, port: int, anywhere: bool) -> socket.socket:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, kind, protocol, _, address = min(found, key=lambda each: each[0] != socket.AF_INET)
        if not anywhere and not ip_address(address[0]).is_loopback:
            raise WarmstartError(
                f"on {host}, anyone who can reach this machine could read and change users' data. Set {KEY_VARIABLE} "
                "to a long random key, or give --allow-no-key if something else guards the port."
            )
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", error)
        raise WarmstartError(
            f"cannot listen on {host!r}, port {port}: {cause}. Give another --host or --port."
        ) from None
    return listener


def _run_here(config: uvicorn.Config, listener: socket.socket) -> bool:
    server = uvicorn.Server(config)
    # Once it has shut down, uvicorn passes the signal on to the handler that it found. That is no interruption.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: setattr(server, "should_exit", True))
    server.run([listener])
    return server.started


def _run_workers(config: uvicorn.Config, listener: socket.socket) -> bool:
    supervisor = Multiprocess(config, sockets=[listener])
    supervisor.run()
    return all(process.exitcode != uvicorn.config.STARTUP_FAILURE for process in supervisor.processes)
