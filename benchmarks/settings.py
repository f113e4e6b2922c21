"""Compare settings on validation users, as ratios to popularity's NDCG@10.

    python benchmarks/settings.py FOLDER sgp sgp:fold_in=mean mf --seeds 100 101

FOLDER holds interactions.tsv and, where they exist, friends.tsv and items.tsv. A sixth of the users (at most 1,000)
are hidden whole and asked about as newcomers; twice as many lose a fifth of their items. Each result is appended to
benchmarks/runs/settings.jsonl and is not run again: delete that file after changing the code.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np

import warmstart as ws
from warmstart.data.splits import hold_out
from warmstart.evaluation.holdout import held_out_ndcg

RESULTS = Path(__file__).parent / "runs" / "settings.jsonl"


def measure(data: ws.Dataset, model: str, seed: int) -> dict:
    newcomers = min(1000, np.count_nonzero(data.activity >= 2) // 6)
    holdout = hold_out(data, np.random.default_rng(seed), newcomers, 2 * newcomers)
    started = time.perf_counter()
    fitted = ws.fit(holdout.train, model, seed=seed)
    seconds = time.perf_counter() - started
    ndcg = {name: held_out_ndcg(fitted, cases, data).mean() for name, cases in holdout.queries.items()}
    return {
        "ndcg": ndcg,
        "seconds": seconds,
        "epochs": [stage["best_epoch"] for stage in fitted.describe()["training"]],
    }


def remembered(data: ws.Dataset, name: str, model: str, seed: int) -> dict:
    key = [name, model, seed]
    RESULTS.parent.mkdir(exist_ok=True)
    RESULTS.touch()
    for result in map(json.loads, RESULTS.read_text().splitlines()):
        if result["key"] == key:
            return result
    result = {"key": key, **measure(data, model, seed)}
    with RESULTS.open("a") as file:
        print(json.dumps(result), file=file)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--seeds", nargs="+", type=int, default=[100])
    parser.add_argument("--directed", action="store_true")
    args = parser.parse_args()
    others = (path if path.exists() else None for path in (args.folder / "friends.tsv", args.folder / "items.tsv"))
    data = ws.Dataset.load(args.folder / "interactions.tsv", *others, directed=args.directed)
    name = args.folder.name + (" directed" if args.directed else "")

    def mean_ndcg(runs: list[dict]) -> np.ndarray:
        return np.mean([list(run["ndcg"].values()) for run in runs], axis=0)

    popular = [remembered(data, name, "popularity", seed) for seed in args.seeds]
    print("model", *popular[0]["ndcg"], "geometric mean", "seconds", "epochs", sep=" | ")
    for model in args.models:
        runs = [remembered(data, name, model, seed) for seed in args.seeds]
        ratios = mean_ndcg(runs) / mean_ndcg(popular)
        figures = (f"{ratio:.3f}" for ratio in [*ratios, ratios.prod() ** (1 / len(ratios))])
        seconds = np.mean([run["seconds"] for run in runs])
        print(model, *figures, f"{seconds:.0f}", [run["epochs"] for run in runs], sep=" | ", flush=True)


if __name__ == "__main__":
    main()
