"""Time and peak memory of `warmstart fit`, with any processes that it starts.

    python benchmarks/memory.py FOLDER|celebrity [FIT OPTIONS]

FOLDER holds interactions.tsv and, if there is one, friends.tsv. `celebrity` is a synthetic community of 100,001
users, of whom all the rest follow the first.
"""

import argparse
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
from pyarrow import csv

import warmstart as ws

FOLLOWERS = 100_000


def celebrity():
    data = ws.Dataset.synthetic(FOLLOWERS + 1, 20_000, items_per_user=10)
    followers = np.arange(1, FOLLOWERS + 1)
    return data.interactions.nonzero(), np.hstack([data.friends.nonzero(), [followers, np.zeros_like(followers)]])


def write_tables(folder: Path, interactions, friends) -> None:
    for name, header, pairs in (("interactions", "item", interactions), ("friends", "friend", friends)):
        table = pa.table(list(pairs), names=["user", header, "time"][: len(pairs)])
        csv.write_csv(table, folder / f"{name}.tsv", csv.WriteOptions(delimiter="\t"))


def fit_arguments(folder: Path, model: Path) -> list:
    friends = folder / "friends.tsv"
    return ["fit", folder / "interactions.tsv", *(["--friends", friends] if friends.exists() else []), "--out", model]


def measure(*arguments) -> tuple[float, float]:
    """Gigabytes and seconds of a Python program.

    Sampled, since the system's own peak is for each process alone, and starts at its parent's.
    """
    peak, started, program = 0, time.perf_counter(), psutil.Popen([sys.executable, *arguments])
    while program.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(each.memory_info().rss for each in (program, *program.children())))
        time.sleep(0.1)
    if program.returncode:
        sys.exit(program.returncode)
    return peak / 1e9, time.perf_counter() - started


def main(source: str, *options: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch if source == "celebrity" else source)
        if source == "celebrity":
            write_tables(folder, *celebrity())
        peak, seconds = measure("-m", "warmstart", *fit_arguments(folder, Path(scratch) / "model"), *options)
    print(f"{source}: peak {peak:.2f} GB, {seconds:.0f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source")
    parser.add_argument("options", nargs=argparse.REMAINDER)
    args = parser.parse_args()
    main(args.source, *args.options)
