"""These workers run tasks on Dask distributed."""

import logging
import pickle
import secrets
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial
from typing import Any

import cloudpickle
import distributed

from warmstart.compute.threads import limited, usable_cores
from warmstart.compute.workers import Job, Result, Shared, Workers, prefetched
from warmstart.errors import WarmstartError, WarmstartWarning, warn
from warmstart.version import __version__

CONNECT_SECONDS, WORKER_SECONDS = 10, 60
STREAMED_PER_WORKER = 4
# Thread limits hold for a whole process, and Numba's pool takes one caller at a time.
_TASK_LOCK = threading.Lock()


class _Broadcast(distributed.WorkerPlugin):
    """Every worker gets a plugin once, even one that joins later. Scattered data would die with its hosts."""

    def __init__(self, content: object) -> None:
        self._packed, self._version = cloudpickle.dumps(content), __version__

    @cached_property
    def content(self) -> Any:
        if self._version != __version__:
            raise WarmstartError(f"a worker has warmstart {__version__}. Install {self._version} there, as it is here.")
        content, self._packed = pickle.loads(self._packed), b""
        return content


def _run(task: Callable[[Any, Any], Any], broadcast: str, job: Any, threads: int) -> tuple[Any, list[str]]:
    with _TASK_LOCK, limited(threads), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", WarmstartWarning)
        plugins: dict[str, Any] = distributed.get_worker().plugins
        result = task(plugins[broadcast].content, job)
    return result, [str(each.message) for each in caught if each.category is WarmstartWarning]


class DaskWorkers(Workers):
    remote = True

    def __init__(self, client: Any, threads: int, cleanup: ExitStack) -> None:
        self._client, self._threads, self._cleanup = client, threads, cleanup
        self._sent: list[tuple[object, str]] = []

    def map(
        self,
        task: Callable[[Shared, Job], Result],
        shared: Shared,
        jobs: Iterable[Job],
        *,
        if_fatal: Callable[[Job, str], Result] | None = None,
    ) -> Iterator[Result]:
        return self._results(task, shared, jobs, None, if_fatal)

    def stream(self, task: Callable[[Shared, Job], Result], shared: Shared, jobs: Iterable[Job]) -> Iterator[Result]:
        return self._results(task, shared, jobs, STREAMED_PER_WORKER * max(1, len(self._client.nthreads())), None)

    def _results(
        self, task: Any, shared: Any, jobs: Iterable[Any], window: int | None, if_fatal: Callable[..., Any] | None
    ) -> Iterator[Any]:
        broadcast = self._send(shared)
        submitted = (
            (job, self._client.submit(partial(_run, task, broadcast, job, self._threads), key=_unique_name()))
            for job in jobs
        )
        for job, future in prefetched(submitted, window):
            try:
                result, messages = self._await(future)
            except distributed.KilledWorker:
                reason = "its task killed every worker that tried it, perhaps for lack of memory. See their logs."
                if if_fatal is None:
                    raise WarmstartError(f"the cluster failed: {reason}") from None
                result, messages = if_fatal(job, reason), []
            except CancelledError:
                raise WarmstartError("the cluster's scheduler was lost. Start it, and run this again.") from None
            for message in messages:
                warn(message)
            yield result

    def _await(self, future: Any) -> Any:
        """Dask would wait for ever for workers to come back."""
        while not future.done():
            try:
                future.exception(WORKER_SECONDS)
            except TimeoutError:
                _await_a_worker(self._client)
        return future.result()

    def _send(self, shared: object) -> str:
        for earlier, name in self._sent:
            if earlier is shared:
                return name
        self._sent.append((shared, name := _unique_name()))
        self._cleanup.callback(self._unregister, name)
        try:
            self._client.register_plugin(_Broadcast(shared), name=name)
        except ImportError as error:
            raise WarmstartError(f"a worker lacks a package ({error}). Install warmstart on every worker.") from None
        return name

    def _unregister(self, name: str) -> None:
        # The cluster may be gone, and that must not hide the results or the first error.
        with suppress(Exception):
            self._client.unregister_worker_plugin(name)


@contextmanager
def connected(cluster: Any, threads: int) -> Iterator[DaskWorkers]:
    with ExitStack() as cleanup:
        client = cluster
        if not isinstance(cluster, distributed.Client):
            if isinstance(cluster, str) and "@" in cluster:
                raise WarmstartError("a Dask scheduler's address takes no login. Give one such as tcp://host:8786.")
            if cluster == "local":
                cluster = cleanup.enter_context(_local_cluster(max(1, usable_cores() // threads)))
            try:
                client = cleanup.enter_context(
                    distributed.Client(cluster, timeout=CONNECT_SECONDS, set_as_default=False)
                )
            except (OSError, ValueError, TypeError) as error:
                raise WarmstartError(
                    f"cannot reach a Dask scheduler at {cluster!r} ({error}). Give its address, such as "
                    "tcp://host:8786, or `local`."
                ) from None
        _await_a_worker(client)
        yield DaskWorkers(client, threads, cleanup)


def _unique_name() -> str:
    return f"warmstart-{secrets.token_hex(8)}"


def _await_a_worker(client: Any) -> None:
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError:
        raise WarmstartError("the cluster has no workers. Start some with `dask worker ADDRESS`.") from None


def _local_cluster(processes: int) -> Any:
    return distributed.LocalCluster(
        n_workers=processes,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        # Without a dashboard, the scheduler would still take the dashboard's port for its health route.
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        # Dask cannot spill what a fit holds, and would only pause or kill a worker that takes over its even share.
        memory_limit=0,
        silence_logs=logging.CRITICAL,
    )
