"""What events cost a model: memory, the time to read a store, and queries with many new items.

python benchmarks/live_costs.py MODEL
"""

import shutil
import sys
import tempfile
import time
from collections.abc import Callable

import numpy as np
import psutil

import warmstart as ws
from warmstart.factory import load_alone
from warmstart.persistence.location import Location
from warmstart.persistence.store.store import Store

EVENTS, NEW_ITEMS = 200_000, (0, 100, 1000)


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def main(path: str) -> None:
    model, rng = load_alone(path), np.random.default_rng(0)
    data = model.fitted.data

    def someone() -> str:
        return data.users[rng.integers(len(data.users))]

    def query() -> float:
        return seconds(lambda: model.recommend(user=someone()))

    def query_after_event() -> float:
        model.update(interactions=[{"user": someone(), "item": "new 0"}])
        return query()

    for count in NEW_ITEMS:
        model.update(
            interactions=({"user": someone(), "item": f"new {item}"} for item in range(count) for _ in range(3))
        )
        usual = 1000 * np.median([query() for _ in range(300)])
        after = (
            f"; {1000 * np.median([query_after_event() for _ in range(30)]):.1f} ms after an event on one"
            if count
            else ""
        )
        print(f"{count:,} new items: a query takes {usual:.1f} ms{after}")

    with tempfile.TemporaryDirectory() as folder:
        writer = ws.load(shutil.copy(path, folder), store=f"{folder}/db", new_store=True)
        items = rng.choice(data.interactions.indices, EVENTS).reshape(-1, 1000)
        batches = [[{"user": someone(), "item": data.items[item]} for item in batch] for batch in items]
        writing = seconds(lambda: [writer.update(interactions=batch) for batch in batches])
        reader = load_alone(path)
        loaded = psutil.Process().memory_info().rss
        reading = seconds(
            lambda: (
                reader.state.follow(Store(Location.parse(f"{folder}/db"), create=False), adopt=False),
                reader.recommend(),
            )
        )
        growth = (psutil.Process().memory_info().rss - loaded) / EVENTS
    print(f"{EVENTS:,} events in SQLite: {EVENTS / writing:,.0f} a second written in thousands")
    print(f"read in {reading:.1f} s, and held in {growth:.0f} bytes each")


if __name__ == "__main__":
    main(sys.argv[1])
