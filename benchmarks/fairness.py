"""How long a small query and /health wait beside the heaviest request that each route allows, on one worker.

    python benchmarks/fairness.py MODEL [--repeats 3]

A request's own time is measured with nothing beside it. A wait is a probe's time less its median time on the idle
service, before the request or after it, whichever is longer. Probes follow one another for as long as the heavy request
runs, and the table gives the longest wait of a run, as the median over the runs. Each write starts a new service.
"""

import argparse
import http.client
import json
import multiprocessing
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from itertools import cycle, islice
from statistics import median
from urllib.parse import quote

import numpy as np

from warmstart.data.dataset import Dataset
from warmstart.factory import load_alone
from warmstart.serving import bodies
from warmstart.text import format_table

Request = tuple[str, str, bytes | None]
PAUSE_SECONDS = 0.005


def post(route: str, body: dict) -> Request:
    return "POST", route, json.dumps(body, separators=(",", ":")).encode()


def heaviest(data: Dataset) -> dict[str, Request]:
    users = [data.users[user] for user in np.argsort(-data.activity)[: bodies.MOST_NAMED].tolist()]
    items = [data.items[item] for item in np.argsort(-data.popularity).tolist()]
    candidates, varied = list(islice(cycle(items), bodies.MOST_CANDIDATES)), {"explain": True, "diversity": 0.5}
    everything = {"friends": users, "history": items[-bodies.MOST_NAMED :], "candidates": candidates, **varied}
    wide = {"friends": users[:3], "candidates": candidates[:64_000]}
    many = [{"user": user, "n": 100, **varied} for user in users[: bodies.MOST_QUERIES]]
    numbers, side = range(bodies.MOST_EVENTS), f"n={bodies.LONGEST_SIDE_LIST}"
    plays = [{"user": f"new {n // 10}", "item": items[n % len(items)], "time": 1e9 + n} for n in numbers]
    debuts = [{"user": users[n % len(users)], "item": f"new {n}"} for n in numbers]
    described = [
        {"item": f"new {n}", "title": f"Title {n}", "attributes": {"tags": [*range(n, n + 5)]}} for n in numbers
    ]
    wide_count = bodies.LARGEST_BODY // len(post("", wide)[2] + b" " * 20)
    return {
        "/recommend, every list full": post("/recommend", everything | {"n": bodies.LONGEST_LIST}),
        f"/recommend/batch, {wide_count} of 64,000 candidates": post(
            "/recommend/batch", {"queries": [wide] * wide_count}
        ),
        "/recommend/batch, 1,000 explained and varied": post("/recommend/batch", {"queries": many}),
        "/events, interactions": post("/events", {"interactions": plays}),
        "/events, new items with users": post("/events", {"interactions": debuts}),
        "/events, new items with attributes": post("/events", {"items": described}),
        "/events, erasures": post("/events", {"erase": users}),
        "/starters": ("GET", f"/starters?{side}", None),
        "/similar": ("GET", f"/similar?{side}&item={quote(items[0], safe='')}", None),
        "/items": ("GET", f"/items?{side}&q=%3F%3F", None),
        "/users": ("GET", f"/users?{side}", None),
    }


@contextmanager
def service(model: str) -> Iterator[int]:
    with tempfile.TemporaryDirectory() as folder:
        line = [sys.executable, "-m", "warmstart", "serve", shutil.copy(model, folder), "--port", "0", "--new-store"]
        with subprocess.Popen([*line, "--store", f"{folder}/events.db"], stderr=subprocess.PIPE, text=True) as server:
            try:
                yield int(re.search(r"http://\S+:(\d+)", server.stderr.readline())[1])
            finally:
                server.terminate()


def seconds(port: int, request: Request) -> float:
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=300)) as connection:
        began = time.perf_counter()
        connection.request(*request, headers={"Content-Type": "application/json"})
        content = (response := connection.getresponse()).read()
        assert response.status == 200, content[:300]
        return time.perf_counter() - began


def longest_waits(port: int, heavy: Request, probes: list[Request], sender: ProcessPoolExecutor) -> list[float]:
    idle = [median(seconds(port, probe) for _ in range(30)) for probe in probes]
    running, times = sender.submit(seconds, port, heavy), []
    while not times or not running.done():
        times.append([seconds(port, probe) for probe in probes])
        time.sleep(PAUSE_SECONDS)
    running.result()
    after = [median(seconds(port, probe) for _ in range(10)) for probe in probes]
    return (np.max(times, axis=0) - np.maximum(idle, after)).clip(0).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", default="", help="a part of the names of the requests to try")
    args = parser.parse_args()
    data, rows = load_alone(args.model).fitted.data, []
    quiet = [
        data.users[user] for user in np.flatnonzero(data.activity == np.median(data.activity).round())[:3].tolist()
    ]
    small = post("/recommend", {"friends": quiet, "history": [data.items[int(data.popularity.argmax())]]})
    probes = [small, ("GET", "/health", None)]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as sender, service(args.model) as shared:
        sender.submit(seconds, shared, small).result()
        for name, heavy in heaviest(data).items():
            if args.only not in name:
                continue
            with service(args.model) if heavy[1] == "/events" else nullcontext(shared) as port:
                seconds(port, small)
                took = min(seconds(port, heavy) for _ in range(5 if heavy[0] == "GET" else 1))
            waits = []
            for _ in range(args.repeats):
                with service(args.model) if heavy[1] == "/events" else nullcontext(shared) as port:
                    waits.append(longest_waits(port, heavy, probes, sender))
            shown = (f"{1000 * wait:.0f} ms, {wait / took:.3f}" for wait in np.median(waits, axis=0))
            rows.append((name, f"{1000 * took:,.0f} ms", *shown))
            print(*rows[-1], sep="; ", file=sys.stderr)
    print(format_table(("request", "own time", "a small query's wait, and its share", "/health's"), rows))


if __name__ == "__main__":
    main()
