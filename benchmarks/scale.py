"""How time and memory grow, on synthetic data with about the sizes of the SGP paper's Yelp, and ten times those.

    python benchmarks/scale.py FOLDER [ranker|sgp|lists|timed|served]... [--times N...]

FOLDER keeps the data and the models between runs. `sgp` fits one epoch of each stage with validation, and then one on
all the data. `lists` writes every user's list from that model, at the smaller size. `timed` has data of its own, with
ten million dated interactions, or ten times as many. It fits the ranker, and `served` asks a service of the result.
"""

import argparse
import json
import re
import subprocess
import sys
import time
from pathlib import Path

import httpx
import numpy as np
import psutil
import scipy.sparse as sp
from memory import fit_arguments, measure, write_tables

import warmstart as ws

USERS, ITEMS = 215_471, 93_379
TIMED_USERS, TIMED_ITEMS, START, SPAN, QUERIES = 500_000, 100_000, 1_600_000_000, 3 * 365 * 86400, 500


def timed_community(folder: Path, times: int) -> Path:
    """People join evenly over three years, and act at random from then on."""
    if not (folder := folder / f"timed-{times}").exists():
        data = ws.Dataset.synthetic(TIMED_USERS * times, TIMED_ITEMS * times, items_per_user=21.5)
        (users, items), rng = data.interactions.nonzero(), np.random.default_rng(0)
        joined = rng.random(len(data.users))[users]
        seconds = (START + SPAN * (joined + (1 - joined) * rng.random(len(users)))).astype(np.int64)
        order = seconds.argsort()
        folder.mkdir(parents=True)
        write_tables(folder, [each[order] for each in (users, items, seconds)], sp.triu(data.friends).nonzero())
    return folder


def timed(folder: Path) -> str:
    return ranker(folder)


def served(folder: Path) -> str:
    rng, keys = np.random.default_rng(0), (("friends", "users"), ("history", "items"))
    line, started = [sys.executable, "-m", "warmstart", "serve", folder / "ranker.model"], time.perf_counter()
    with psutil.Popen([*line, "--port", "0", "--workers", "1"], stderr=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://\S+", server.stderr.readline())[0]
            with httpx.Client(base_url=url, timeout=None) as client:
                sizes, ready = client.get("/model").json()["data"], time.perf_counter() - started
                queries = (
                    {key: rng.integers(sizes[name], size=3).tolist() for key, name in keys} for _ in range(QUERIES)
                )
                waits = [client.post("/recommend", json=query).raise_for_status().elapsed for query in queries]
            memory = sum(each.memory_full_info().pss for each in (server, *server.children())) / 1e9
        finally:
            server.terminate()
    median = 1000 * np.median([each.total_seconds() for each in waits])
    return f"{sizes}: ready after {ready:.0f} s in {memory:.1f} GB, a median query in {median:.1f} ms"


def community(folder: Path, times: int) -> Path:
    if not (folder := folder / f"times-{times}").exists():
        data = ws.Dataset.synthetic(USERS * times, ITEMS * times, items_per_user=7.3, friends_per_user=13.4)
        folder.mkdir(parents=True)
        write_tables(folder, data.interactions.nonzero(), sp.triu(data.friends).nonzero())
    return folder


def ranker(folder: Path) -> str:
    return "{:.2f} GB, {:.0f} s".format(*measure("-m", "warmstart", *fit_arguments(folder, folder / "ranker.model")))


def sgp(folder: Path) -> str:
    fit = [*fit_arguments(folder, folder / "sgp.model"), "--model", "sgp:epochs=1"]
    peak, seconds = measure(__file__, "--timed", folder / "epochs.json", *fit)
    epochs = [f"{each:.1f} s" for each in json.loads((folder / "epochs.json").read_text(encoding="utf-8"))]
    first, second = " and ".join(epochs[::2]), " and ".join(epochs[1::2])
    return f"{peak:.2f} GB, {seconds:.0f} s; epochs of pre-training {first}, of fine-tuning {second}"


def lists(folder: Path) -> str:
    figures, out = [], folder / "lists.parquet"
    for n in (10, 100):
        peak, seconds = measure(
            "-m", "warmstart", "recommend", folder / "sgp.model", "--all-users", "--out", out, f"-n{n}"
        )
        figures.append(f"of {n}: {peak:.2f} GB, {seconds:.0f} s, a file of {out.stat().st_size / 1e6:.0f} MB")
    return "; ".join(figures)


def run_with_timed_epochs(log: Path) -> None:
    from warmstart.cli import main
    from warmstart.training.learners import AdamLearner

    run_epoch, seconds = AdamLearner.run_epoch, []

    def with_clock(*arguments):
        started = time.perf_counter()
        run_epoch(*arguments)
        seconds.append(time.perf_counter() - started)
        log.write_text(json.dumps(seconds), encoding="utf-8")

    AdamLearner.run_epoch = with_clock
    main()


WORKS = {work.__name__: work for work in (ranker, sgp, lists, timed, served)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("works", nargs="*", metavar="WORK")
    parser.add_argument("--times", type=int, nargs="+", default=[1, 10])
    args = parser.parse_args()
    if unknown := set(args.works) - set(WORKS):
        parser.error(f"unknown work: {', '.join(unknown)}")
    for name in args.works or WORKS:
        for times in args.times[:1] if name == "lists" else args.times:
            folder = (timed_community if name in ("timed", "served") else community)(args.folder, times)
            print(f"{name}, {times} times: {WORKS[name](folder)}", flush=True)


if sys.argv[1:2] == ["--timed"]:
    del sys.argv[1]
    run_with_timed_epochs(Path(sys.argv.pop(1)))
else:
    main()
