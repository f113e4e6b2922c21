"""A service that starts empty: its accuracy as events come in, beside that of `trending` fitted anew at every step.

python benchmarks/first_days.py FOLDER [--events 30000] [--plot docs/first-days.png]

FOLDER has items.tsv, and interactions.tsv with times. Every row is a like. Before each step's events are sent, the
people who act in it are asked about by ID. A step waits for a running refit, as a real site's days would.
"""

import argparse
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from cold_start import CUTOFF, ask, ndcg

import warmstart as ws

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from service import Service

STEP, SETTLING_SECONDS = 1000, 3


def settle(service: Service) -> None:
    time.sleep(SETTLING_SECONDS)
    while refits := service.get("/report")["refits"]:
        is_served = refits[0]["verdict"] != "swapped" or refits[0]["new_model"] == service.get("/health")["model_id"]
        if refits[0]["verdict"] != "running" and is_served:
            return
        time.sleep(1)


def keep_asking(service: Service, statuses: Counter, stop: threading.Event) -> None:
    with service.client() as client:
        while not stop.wait(0.1):
            try:
                statuses[client.post("/recommend", json={}).status_code] += 1
            except Exception as error:
                statuses[type(error).__name__] += 1


def replay(service: Service, rows: pd.DataFrame) -> pd.DataFrame:
    started, results = time.monotonic(), []
    for start in range(0, len(rows), STEP):
        past, step = rows[:start], rows[start : start + STEP]
        truths = step.groupby("user").item.agg(set)
        queries = [{"user": user} for user in truths.index]
        answers = service.http.post("/recommend/batch", json={"queries": queries}).raise_for_status().json()["answers"]
        lists = [[entry["item"] for entry in answer["items"]] for answer in answers]
        trend = ask(ws.fit(ws.Dataset.load(past), "trending"), queries) if start else [[]] * len(queries)
        top = {entry["item"] for entry in service.recommend(n=CUTOFF)["items"]}
        results.append(
            {"events": start, "seconds": round(time.monotonic() - started), "listed": len(top)}
            | {"in top 30": len(top & set(past.item.value_counts().index[:30]))}
            | {"fitted on": service.get("/model")["data"]["interactions"]}
            | {"from history": sum("history" in answer["basis"] for answer in answers) / len(answers)}
            | {"service": ndcg(lists, list(truths)).mean(), "trending": ndcg(trend, list(truths)).mean()}
        )
        print({key: round(float(value), 4) for key, value in results[-1].items()}, flush=True)
        service.send(interactions=step.to_dict("records"))
        settle(service)
    return pd.DataFrame(results)


def plot(table: pd.DataFrame, path: Path, title: str) -> None:
    _, axes = plt.subplots(figsize=(7, 3.4), layout="constrained")
    axes.plot(table.events, table.service, "o-", markersize=3, label="service, from init")
    axes.plot(table.events, table.trending, "s--", markersize=3, label="trending")
    refits = table.events[table["fitted on"].diff() > 0]
    axes.plot(refits, refits * 0, "k^", clip_on=False, label="a refit is swapped in")
    axes.set(xlabel="events", ylabel="NDCG@10", title=title, ylim=(0, None))
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.05))
    plt.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--events", type=int, default=30_000)
    parser.add_argument("--plot", type=Path)
    args = parser.parse_args()
    rows = pd.read_csv(args.folder / "interactions.tsv", sep="\t", dtype={"user": str, "item": str})
    rows = rows.rename(columns={"timestamp": "time"}).sort_values("time", kind="stable")[["user", "item", "time"]]
    with tempfile.TemporaryDirectory() as scratch:
        path, statuses, stop = Path(scratch) / "site.model", Counter(), threading.Event()
        subprocess.run(
            [sys.executable, "-m", "warmstart", "init", path, "--items", args.folder / "items.tsv"], check=True
        )
        with Service(path, "--refit", "auto") as service:
            (asking := threading.Thread(target=keep_asking, args=(service, statuses, stop), daemon=True)).start()
            table = replay(service, rows[: args.events + STEP])
            stop.set()
            asking.join()
            for refit in service.get("/report")["refits"][::-1]:
                print(refit["verdict"], refit.get("interactions"), refit["cause"])
    print(f"Requests beside it, by status: {dict(statuses)}\n{table[['service', 'trending']][1:].mean()}")
    if args.plot:
        plot(table, args.plot, args.folder.name)


if __name__ == "__main__":
    main()
