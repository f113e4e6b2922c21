"""Time and peak memory of `warmstart fit`, with any processes that it starts.

    python benchmarks/memory.py FOLDER [FIT OPTIONS]
    python benchmarks/memory.py celebrity|paper|paper10 [FIT OPTIONS]

FOLDER holds interactions.tsv and, if there is one, friends.tsv. `celebrity` is a synthetic community of 100,001
users, of whom all the rest follow the first. `paper` is a synthetic one with about the sizes of the SGP paper's Yelp,
and `paper10` is ten times that.
"""

import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import scipy.sparse as sp
from pyarrow import csv

import warmstart as ws

FOLLOWERS = 100_000


def celebrity():
    data = ws.Dataset.synthetic(FOLLOWERS + 1, 20_000, items_per_user=10)
    followers = np.arange(1, FOLLOWERS + 1)
    return data.interactions.nonzero(), np.hstack([data.friends.nonzero(), [followers, np.zeros_like(followers)]])


def paper(times):
    data = ws.Dataset.synthetic(215_471 * times, 93_379 * times, items_per_user=7.3, friends_per_user=13.4)
    return data.interactions.nonzero(), sp.triu(data.friends).nonzero()


SYNTHETIC = {"celebrity": celebrity, "paper": lambda: paper(1), "paper10": lambda: paper(10)}


def write_synthetic(source: str, folder: Path) -> None:
    for name, header, pairs in zip(("interactions", "friends"), ("item", "friend"), SYNTHETIC[source](), strict=True):
        table = pa.table(list(pairs), names=["user", header])
        csv.write_csv(table, folder / f"{name}.tsv", csv.WriteOptions(delimiter="\t"))


def peak_together(fit: psutil.Popen) -> int:
    """Sampled, since the system's own peak is for each process alone, and starts at its parent's."""
    peak = 0
    while fit.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(each.memory_info().rss for each in (fit, *fit.children())))
        time.sleep(0.02)
    if fit.returncode:
        sys.exit(fit.returncode)
    return peak


def main(source: str, *options: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch if source in SYNTHETIC else source)
        if source in SYNTHETIC:
            write_synthetic(source, folder)
        friends = folder / "friends.tsv"
        tables = [folder / "interactions.tsv", *(["--friends", friends] if friends.exists() else [])]
        fit = [sys.executable, "-m", "warmstart", "fit", *tables, "--out", Path(scratch) / "model"]
        started = time.perf_counter()
        together = peak_together(psutil.Popen([*fit, *options]))
        seconds = time.perf_counter() - started
    print(f"{source}: peak {together / 1e9:.2f} GB, {seconds:.0f} s")


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
