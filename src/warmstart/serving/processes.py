"""Running the workers: one in this process, or several in processes of their own, which are replaced if they die."""

import logging.config
import multiprocessing
import signal
import socket
import sys
import threading
import time
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import Any

import uvicorn

from warmstart.compute.signals import stop_signals
from warmstart.errors import StoreError, WarmstartError
from warmstart.serving.repeating import LOG
from warmstart.serving.settings import ServiceSettings
from warmstart.serving.worker import Worker

SHUTDOWN_SECONDS, RETRY_SECONDS, WATCH_SECONDS = 30, 1.0, 0.2
# Longer than a load balancer's usual minute, so that the balancer is the one that closes an idle connection.
IDLE_SECONDS = 75
BACKLOG = 2048
LOGGING: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "handlers": {"stderr": {"class": "logging.StreamHandler"}},
    "loggers": {
        LOG.name: {"handlers": ["stderr"], "level": "INFO"},
        "uvicorn": {"handlers": ["stderr"], "level": "WARNING"},
    },
}


def serve_here(settings: ServiceSettings, worker: Worker, listener: socket.socket) -> None:
    # The metrics are made on import, in the folder that the first process has named by now.
    from warmstart.serving.app import create_app

    config = uvicorn.Config(
        create_app(settings, worker),
        lifespan="on",
        ws="none",
        log_config=LOGGING,
        # Paths hold users' IDs.
        access_log=False,
        backlog=BACKLOG,
        timeout_keep_alive=IDLE_SECONDS,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    server = uvicorn.Server(config)
    # Once it has shut down, uvicorn passes the signal on to the handler that it found. That is no interruption.
    for number in stop_signals():
        signal.signal(number, lambda *_: setattr(server, "should_exit", True))
    server.run([listener])


def supervise(settings: ServiceSettings, listener: socket.socket, count: int) -> None:
    """Uvicorn's own supervisor waits out a whole health check for a worker that has died while starting."""
    stop, context = threading.Event(), multiprocessing.get_context("spawn")
    has_served = context.RawValue("b", False)
    for number in stop_signals():
        signal.signal(number, lambda *_: stop.set())

    def start() -> BaseProcess:
        (process := context.Process(target=_work, args=(settings, listener, has_served))).start()
        return process

    processes = [start() for _ in range(count)]
    try:
        while not stop.is_set():
            wait([process.sentinel for process in processes], WATCH_SECONDS)
            for place, process in enumerate(processes):
                if process.exitcode is None or stop.is_set():
                    continue
                if process.exitcode > 0 and not has_served.value:
                    raise WarmstartError("a worker could not start, for the reason above.")
                LOG.warning("A worker has ended with status %s, and is replaced.", process.exitcode)
                if not stop.wait(RETRY_SECONDS):
                    processes[place] = start()
    finally:
        for process in processes:
            process.terminate()
        deadline = time.monotonic() + SHUTDOWN_SECONDS + 5
        for process in processes:
            process.join(max(0, deadline - time.monotonic()))
            process.kill()


def _work(settings: ServiceSettings, listener: socket.socket, has_served: Any) -> None:
    """Without the store it would not know who is erased, so it waits for it, and any signal ends it meanwhile."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    logging.config.dictConfig(LOGGING)
    parent, fault = multiprocessing.parent_process(), ""
    while parent is not None and parent.is_alive():
        try:
            worker = Worker(settings)
        except StoreError as error:
            if fault != (fault := str(error)):
                LOG.warning("A new worker waits for the store: %s", fault)
            time.sleep(RETRY_SECONDS)
        except WarmstartError as error:
            LOG.error("Error: %s", error)
            sys.exit(1)
        else:
            has_served.value = True
            return serve_here(settings, worker, listener)
    return None
