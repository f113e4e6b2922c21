from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from warmstart.compute.threads import checked_threads, limited
from warmstart.compute.workers import HERE, Workers
from warmstart.errors import require_extra


@contextmanager
def workers_at(cluster: Any, threads: int | None) -> Iterator[Workers]:
    """`cluster` is None, `"local"`, a Dask scheduler's address, or a Dask client."""
    with limited(threads):
        if cluster is None:
            yield HERE
            return
        require_extra("cluster", "a cluster", "distributed")
        from warmstart.compute.dask import connected

        with connected(cluster, checked_threads(threads) or 1) as workers:
            yield workers
