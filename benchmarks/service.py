"""The service's throughput, as a share of that of the same queries made in-process on the same cores.

    python benchmarks/service.py MODEL --requests 100000 [--workers 2] [--store URL] [--writes 0.1]

The queries are one friend, several friends with three items, three items, and a known user. The load comes from this
process, over 32 connections, and so takes its share of the cores. The peer runs before the load and after it.
"""

import argparse
import asyncio
import json
import multiprocessing
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter

import aiohttp
import numpy as np
import psutil

import warmstart as ws
from warmstart.arrays import row
from warmstart.factory import load_alone

CONNECTIONS, PEER_QUERIES, STAGES = 32, 4000, 10


def draw_queries(model: ws.Recommender, count: int) -> list[dict]:
    data, rng = model.fitted.data, np.random.default_rng(0)
    queries = []
    for number, user in enumerate(rng.choice(np.flatnonzero(data.activity), count)):
        friends = [data.users[friend] for friend in rng.permutation(row(data.friends, user))[:20]]
        history = [data.items[item] for item in rng.permutation(row(data.interactions, user))[:3]]
        kinds = {"friends": friends[:1]}, {"friends": friends, "history": history}, {"history": history}
        queries.append((*kinds, {"user": data.users[user]})[number % 4])
    return queries


def answer_in_process(path: str, queries: list[dict], start: multiprocessing.Barrier) -> float:
    model = load_alone(path)
    model.recommend(**queries[1])
    start.wait()
    began = time.perf_counter()
    for query in queries:
        model.recommend(**query)
    return len(queries) / (time.perf_counter() - began)


def peer_rate(path: str, queries: list[dict], workers: int) -> float:
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, context.Pool(workers) as pool:
        start = manager.Barrier(workers)
        return sum(pool.starmap(answer_in_process, [(path, queries[n::workers], start) for n in range(workers)], 1))


async def load(url: str, stages: list[list[tuple[str, bytes]]], server: psutil.Process) -> tuple[list, Counter, list]:
    """Each request's route and seconds; the statuses; and after each stage, its seconds and the server's memory."""
    timings, statuses, marks = [], Counter(), []

    async def send(session: aiohttp.ClientSession, waiting) -> None:
        for route, body in waiting:
            began = time.perf_counter()
            async with session.post(route, data=body) as response:
                await response.read()
            timings.append((route, time.perf_counter() - began))
            statuses[response.status] += 1

    async with aiohttp.ClientSession(url, headers={"Content-Type": "application/json"}) as session:
        for requests in stages:
            waiting, began = iter(requests), time.perf_counter()
            await asyncio.gather(*(send(session, waiting) for _ in range(CONNECTIONS)))
            seconds = time.perf_counter() - began
            marks.append((seconds, sum(each.memory_full_info().pss for each in (server, *server.children()))))
    return timings, statuses, marks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--requests", type=int, default=20_000)
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--store", help="an empty database; by default a SQLite file")
    parser.add_argument("--writes", type=float, default=0, help="the share of requests that are an event instead")
    args = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    model, rng = load_alone(args.model), np.random.default_rng(1)
    queries, data = draw_queries(model, args.requests), model.fitted.data
    requests = [("/recommend", json.dumps(query).encode()) for query in queries]
    for place in np.flatnonzero(rng.random(len(requests)) < args.writes):
        event = {
            "user": data.users[rng.integers(len(data.users))],
            "item": data.items[rng.choice(data.interactions.indices)],
        }
        requests[place] = "/events", json.dumps({"interactions": [event]}).encode()

    with tempfile.TemporaryDirectory() as folder:
        flags = ["--port", "0", "--workers", str(args.workers), "--store", args.store or f"{folder}/events.db"]
        line = [sys.executable, "-m", "warmstart", "serve", shutil.copy(args.model, folder), "--new-store", *flags]
        with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as server:
            try:
                url, process = re.search(r"http://\S+", server.stderr.readline())[0], psutil.Process(server.pid)
                asyncio.run(load(url, [requests[:2000]], process))
                peers = [peer_rate(args.model, queries[:PEER_QUERIES], args.workers)]
                size = -(-len(requests) // STAGES)
                stages = [requests[start : start + size] for start in range(0, len(requests), size)]
                timings, statuses, marks = asyncio.run(load(url, stages, process))
                peers.append(peer_rate(args.model, queries[:PEER_QUERIES], args.workers))
            finally:
                server.terminate()

    rate = len(requests) / sum(seconds for seconds, _ in marks)
    print(f"in-process, {args.workers} processes: {peers[0]:.0f} and {peers[1]:.0f} queries/s")
    print(f"service: {rate:.0f} requests/s, {rate / np.mean(peers):.2f} of that; statuses {dict(statuses)}")
    for route in sorted({route for route, _ in timings}):
        p50, p99 = 1000 * np.percentile([seconds for each, seconds in timings if each == route], [50, 99])
        print(f"{route}: p50 {p50:.0f} ms, p99 {p99:.0f} ms")
    print("MB (PSS) of all its processes, after each tenth:", *(f"{memory / 1e6:.0f}" for _, memory in marks))


if __name__ == "__main__":
    main()
