"""The first process: it checks what it was given, holds the port, watches the model file, and runs the workers."""

import logging.config
import os
import socket
from collections.abc import Mapping
from contextlib import closing, suppress
from functools import partial
from ipaddress import ip_address
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from warmstart.errors import StoreError, WarmstartError
from warmstart.persistence import modelfile
from warmstart.persistence.files import check_writable
from warmstart.persistence.store.store import Store
from warmstart.persistence.store.tracking import delete_expired
from warmstart.serving.processes import BACKLOG, LOGGING, serve_here, supervise
from warmstart.serving.recorder import EXPIRY_SECONDS
from warmstart.serving.refitter import Refitter
from warmstart.serving.reload import ModelWatcher
from warmstart.serving.repeating import LOG, repeating
from warmstart.serving.settings import KEY_VARIABLE, RefitPolicy, ServiceSettings
from warmstart.serving.worker import Worker

WATCH_SECONDS, REFIT_SECONDS = 0.3, 1.0


def run(
    settings: ServiceSettings,
    store: str | None,
    new_store: bool,
    host: str,
    port: int,
    workers: int,
    allow_no_key: bool,
) -> None:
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
        publisher = ModelWatcher(settings, store, new_store)
        settings = settings.model_copy(update={"store": publisher.store.location, "store_id": publisher.store.id})
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        os.environ.setdefault("OMP_NUM_THREADS", "1")
        refitter = Refitter(settings, _refit_policy(settings, publisher.manifest), publisher)
        listener.listen(BACKLOG)
        address, port = listener.getsockname()[:2]
        url = f"http://{f'[{address}]' if ':' in address else address}:{port}"
        kept = f"Events are kept in {publisher.store.name}."
        LOG.info("Serving model %s at %s (API docs at %s/docs). %s", publisher.model_id, url, settings.root_path, kept)
        with (
            repeating(publisher.watch, WATCH_SECONDS),
            repeating(partial(_expire, publisher.store), EXPIRY_SECONDS, at_once=True),
            closing(refitter),
            repeating(refitter.step, REFIT_SECONDS),
        ):
            if workers > 1:
                supervise(settings, listener, workers)
            else:
                serve_here(settings, Worker(settings), listener)


def _refit_policy(settings: ServiceSettings, manifest: Mapping[str, Any]) -> RefitPolicy:
    policy = settings.refit or RefitPolicy(is_on=manifest.get("started_empty", False))
    if policy.is_on:
        try:
            check_writable(settings.path, modelfile.MODEL)
        except WarmstartError as error:
            raise WarmstartError(
                f"{error} A refit replaces that file. To serve it as it is, give --refit off."
            ) from None
    return policy


def _expire(store: Store) -> None:
    with suppress(StoreError):
        delete_expired(store)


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
