"""This checkout's ranker beside an earlier commit's, with default options and the same packages.

    python benchmarks/release FOLDER [fit|query|events|crowded|restart|lists|service|demo]... [--commit d0190fb]

FOLDER holds interactions.tsv and friends.tsv. Each side runs in processes of its own, with its kernels compiled
beforehand, but for `demo`. The sides take turns where the work allows, since a shared machine's speed drifts.
"""

import argparse
import io
import json
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
from load import serve_and_load

import warmstart as ws
from warmstart.arrays import row

ROOT, QUERIES, TURN = Path(__file__).parents[2], 1000, 50
BATCHES, BATCH, REQUESTS = 40, 1000, 8000
CROWD, NEW_ITEMS = 1_000_000, 10_000


class Side:
    """It is a process that runs the functions of `side.py` with one tree's warmstart."""

    def __init__(self, source: Path, model: Path) -> None:
        self.model, self.environment = model, os.environ | {"PYTHONPATH": str(source)}
        line = [sys.executable, Path(__file__).with_name("side.py"), model]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen(line, text=True, env=self.environment, **pipes)

    def __call__(self, work: str, *arguments):
        print(json.dumps([work, *arguments]), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())


class Race:
    def __init__(self, folder: Path, sides: list[Side]) -> None:
        self.files, self.sides = [str(folder / f"{name}.tsv") for name in ("interactions", "friends")], sides
        self.data, self.rng = ws.Dataset.load(*self.files), np.random.default_rng(0)

    def queries(self, count: int, mixed: bool = False) -> list[dict]:
        """Mixed ones are one friend, several friends with three items, three items, and a known user."""
        data, rng, queries = self.data, self.rng, []
        fewest = 0 if mixed else 3
        users = np.flatnonzero((data.activity >= max(1, fewest)) & (np.diff(data.friends.indptr) >= fewest))
        for number, user in enumerate(rng.choice(users, count)):
            friends = [data.users[friend] for friend in rng.permutation(row(data.friends, user))[: fewest or 20]]
            history = [data.items[item] for item in rng.permutation(row(data.interactions, user))[:3]]
            kinds = {"friends": friends, "history": history}, {"friends": friends[:1]}, {"history": history}
            queries.append((*kinds, {"user": data.users[user]})[number % 4 * mixed])
        return queries

    def likes(self, count: int) -> list[dict]:
        users, items = self.rng.integers(len(self.data.users), size=count), self.data.interactions.indices
        pairs = zip(users.tolist(), self.rng.choice(items, count).tolist(), strict=True)
        return [{"user": self.data.users[user], "item": self.data.items[item]} for user, item in pairs]

    def latencies(self, *askers) -> list[float]:
        queries, times = self.queries(QUERIES + TURN), [[] for _ in askers]
        for start in range(0, len(queries), TURN):
            for own, (side, work) in zip(times, askers, strict=True):
                own += side(work, queries[start : start + TURN])
        return [1000 * np.median(own[TURN:]) for own in times]

    def fit(self) -> None:
        report("The fit", "s", *(side("fit", self.files) for side in self.sides))

    def query(self) -> None:
        old, new, peer = self.latencies(*((side, "ask") for side in self.sides), (self.sides[1], "ask_implicit"))
        report("A query", "ms", old, new)
        report("One of implicit's, beside ours", "ms", peer, new)

    def events(self) -> None:
        seconds = np.zeros(len(self.sides))
        for number in range(BATCHES + 1):
            batch = self.likes(BATCH)
            seconds += bool(number) * np.array([side("commit", batch) for side in self.sides])
        report("An event, committed in batches", "µs", *seconds * 1e6 / (BATCHES * BATCH))

    def crowded(self) -> None:
        crowded = Side(ROOT / "src", self.sides[1].model)
        likes = self.likes(CROWD)
        for number, place in enumerate(self.rng.choice(CROWD, 3 * NEW_ITEMS, replace=False)):
            likes[place]["item"] = f"new {number % NEW_ITEMS}"
        for start in range(0, CROWD, 50 * BATCH):
            crowded("update", {"interactions": likes[start : start + 50 * BATCH]})
        askers = (crowded, "ask"), (self.sides[1], "ask")
        report("A query after a million events and 10,000 new items, beside one before", "ms", *self.latencies(*askers))
        titles = [" ".join(f"word{word}" for word in self.rng.zipf(1.3, 4) % 5000) for _ in range(NEW_ITEMS)]
        crowded("update", {"items": [{"item": f"new {item}", "title": title} for item, title in enumerate(titles)]})
        report("The same once those items have titles", "ms", *self.latencies(*askers))

    def restart(self) -> None:
        seconds = self.sides[1]("restart", self.likes(CROWD // 5))
        report("Starting with 200,000 events, before a refit and after it", "s", *seconds)

    def lists(self) -> None:
        report("Lists for all users", "s", *(side("lists") for side in self.sides))

    def service(self) -> None:
        requests = [("/recommend", query) for query in self.queries(REQUESTS, mixed=True)]
        for place in np.flatnonzero(self.rng.random(REQUESTS) < 0.1):
            requests[place] = "/events", {"interactions": self.likes(1)}
        rates = [serve_and_load(side.model, side.environment, requests) for side in self.sides]
        report("A thousand requests", "s", *(1000 / rate for rate in rates))

    def demo(self) -> None:
        seconds = []
        for side in self.sides:
            with tempfile.TemporaryDirectory() as cache:
                before, environment = sum(os.times()[2:4]), side.environment | {"NUMBA_CACHE_DIR": cache}
                subprocess.check_output([sys.executable, "-m", "warmstart", "demo"], env=environment)
                seconds.append(sum(os.times()[2:4]) - before)
        report("The demo, with compiling", "CPU-seconds", *seconds)


def report(work: str, unit: str, first: float, second: float) -> None:
    print(f"{work}: {first:.3g} and {second:.3g} {unit}, a ratio of {first / second:.2f}", flush=True)


def main() -> None:
    works = "fit", "query", "events", "crowded", "restart", "lists", "service", "demo"
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("works", nargs="*", metavar="WORK")
    parser.add_argument("--commit", default="d0190fb")
    parser.add_argument("--keep", type=Path, default=ROOT / "benchmarks" / "runs", help="where the models stay")
    args = parser.parse_args()
    if unknown := set(args.works) - set(works):
        parser.error(f"unknown work: {', '.join(unknown)}")
    if not (old := args.keep / args.commit).exists():
        archive = subprocess.check_output(["git", "archive", "--format=zip", args.commit, "src"], cwd=ROOT)
        zipfile.ZipFile(io.BytesIO(archive)).extractall(old)
    trees = {args.commit: old / "src", "checkout": ROOT / "src"}
    sides = [Side(tree, args.keep / f"{args.folder.name}-{name}.model") for name, tree in trees.items()]
    race = Race(args.folder, sides)
    is_fitted = all(side.model.exists() for side in race.sides)
    for work in dict.fromkeys(["fit"] * (not is_fitted) + [*(args.works or works)]):
        getattr(race, work)()


main()
