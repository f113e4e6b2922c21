"""Peak memory of `warmstart fit`, with any processes that it starts.

    python benchmarks/memory.py FOLDER [FIT OPTIONS]
    python benchmarks/memory.py celebrity [FIT OPTIONS]

FOLDER holds interactions.tsv and, if there is one, friends.tsv. `celebrity` is a synthetic community of 100,001
users, of whom all the rest follow the first.
"""

import resource
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

import warmstart as ws

FOLLOWERS = 100_000


def write_celebrity(folder: Path) -> None:
    data = ws.Dataset.synthetic(FOLLOWERS + 1, 20_000, items_per_user=10)
    followers = np.arange(1, FOLLOWERS + 1)
    ties = np.hstack([data.friends.nonzero(), [followers, np.zeros_like(followers)]])
    for name, header, pairs in (("interactions", "item", data.interactions.nonzero()), ("friends", "friend", ties)):
        np.savetxt(folder / f"{name}.tsv", np.transpose(pairs), "%d", "\t", header=f"user\t{header}", comments="")


def peak_together(fit: psutil.Popen) -> int:
    """Sampled, since the system keeps a peak only for each process alone."""
    peak = 0
    while fit.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(each.memory_info().rss for each in (fit, *fit.children())))
        time.sleep(0.1)
    if fit.returncode:
        sys.exit(fit.returncode)
    return peak


def main(source: str, *options: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch if source == "celebrity" else source)
        if source == "celebrity":
            write_celebrity(folder)
        friends = folder / "friends.tsv"
        tables = [folder / "interactions.tsv", *(["--friends", friends] if friends.exists() else [])]
        fit = [sys.executable, "-m", "warmstart", "fit", *tables, "--out", Path(scratch) / "model"]
        started = time.perf_counter()
        together = peak_together(psutil.Popen([*fit, *options]))
        seconds = time.perf_counter() - started
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{source}: peak {max(peak, together) / 1e9:.2f} GB, {seconds:.0f} s")


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
