"""What the ranker gains from types of event, and from a newcomer's dislikes.

python benchmarks/feedback.py types FOLDER --valuable like bookmark
python benchmarks/feedback.py dislikes FOLDER

FOLDER has interactions.tsv, and perhaps items.tsv. For dislikes, a fifth of the users are left out of a fit without
times, and tested. --validation never reads what a test run is judged on.
"""

import argparse
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pandas as pd
from intervals import margin

import warmstart as ws

CUTOFF, NAMED, FITTED, STEPS = 10, 3, 0.7, 15
DISCOUNTS = 1 / np.log2(np.arange(CUTOFF) + 2)


def split(rows: pd.DataFrame, seed: int, validation: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the rows to fit on, and those of the tested users in order of time, or else at random."""
    users = np.sort(rows.user.unique())
    fifths = pd.Series(np.random.default_rng(0).permutation(len(users)) % 5, users)[rows.user].to_numpy()
    tested = 1 + seed % 4 if validation else 0
    rows, fifths = rows[(fifths > 0) | (tested == 0)], fifths[(fifths > 0) | (tested == 0)]
    hidden = rows[fifths == tested].sample(frac=1, random_state=seed)
    return rows[fifths != tested], hidden.sort_values("timestamp", kind="stable") if "timestamp" in rows else hidden


def hits(model: ws.Recommender, queries: list[dict], *wanted: list[set[str]]) -> np.ndarray:
    """Return sets of wanted items by queries by places."""
    lists = [[entry.item for entry in answer.items] for answer in model.recommend_many(queries, n=CUTOFF)]
    return np.array(
        [[[item in own for item in items] for items, own in zip(lists, each, strict=True)] for each in wanted]
    )


def show(name: str, without: list[np.ndarray], with_: list[np.ndarray]) -> None:
    """Each user's mean over the seeds counts once, where the seeds test the same users."""
    join = np.concatenate if len({*map(len, without)}) > 1 else lambda values: np.mean(values, axis=0)
    before, after = join(without), join(with_)
    print(f"{name}: {len(before):,} users; without {before.mean():.4f}, with {after.mean():.4f}, "
          f"difference {after.mean() - before.mean():+.4f} ± {margin(after - before):.4f}", flush=True)  # fmt: skip


def types(rows: pd.DataFrame, items: Path | None, args: argparse.Namespace) -> None:
    """The log's last 30% is replayed in steps. The answers are the valuable items that a user first meets in a step."""
    rows = rows.rename(columns={"timestamp": "time", "event": "type"})
    rows = rows[rows.time < rows.time.quantile(FITTED)] if args.validation else rows
    bounds = [*rows.time.quantile(np.linspace(FITTED, 1, STEPS + 1)[:-1]), np.inf]
    first_met = rows.groupby(["user", "item"]).time.transform("min")
    results: dict[bool, list[np.ndarray]] = {False: [], True: []}
    for seed, typed in product(args.seeds, results):
        data = ws.Dataset.load(rows[rows.time < bounds[0]], items=items, all_likes=not typed)
        model, gains = ws.fit(data, seed=seed, **args.options), []
        for start, end in pairwise(bounds):
            step = rows[rows.time.between(start, end, "left")]
            truth = step[step.type.isin(args.valuable) & (first_met[step.index] >= start)].groupby("user").item.agg(set)
            ideal = DISCOUNTS.cumsum()[np.minimum(truth.map(len), CUTOFF) - 1]
            found = hits(model, [{"user": user} for user in truth.index], [*truth])[0]
            gains.append(pd.Series(found @ DISCOUNTS / ideal, truth.index))
            model.update(interactions=(step if typed else step.drop(columns="type")).to_dict("records"))
        results[typed].append(pd.concat(gains).groupby(level=0).mean().to_numpy())
    show("NDCG@10", results[False], results[True])


def dislikes(rows: pd.DataFrame, items: Path | None, args: argparse.Namespace) -> None:
    """A newcomer names their first three likes, and gives their first three dislikes or only excludes them."""
    results: dict[str, list[np.ndarray]] = {"exclude": [], "dislikes": []}
    for seed in args.seeds:
        train, tested = split(rows.astype({"rating": float}), seed, args.validation)
        train = train.drop(columns="timestamp", errors="ignore")
        scale = (data := ws.Dataset.load(train, items=items)).feedback.scale
        if args.likes_only:
            data = ws.Dataset.load(train[train.rating >= scale.threshold].drop(columns="rating"), items=items)
        model = ws.fit(data, seed=seed, **args.options)
        is_high = tested.rating >= scale.low + 0.7 * (scale.high - scale.low)
        high, low = (tested[mask].groupby("user").item.agg(list) for mask in (is_high, tested.rating < scale.threshold))
        users = [user for user in high.index.intersection(low.index) if len(high[user]) > NAMED <= len(low[user])]
        later = [[set(each[user][NAMED:]) for user in users] for each in (low, high)]
        for key, found in results.items():
            queries = [{"history": high[user][:NAMED], key: low[user][:NAMED]} for user in users]
            found.append(hits(model, queries, *later).sum(axis=2))
    for place, name in enumerate(("rated low", "rated high")):
        show(f"Of {CUTOFF} items, {name}", *([each[place] for each in results[key]] for key in results))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=("types", "dislikes"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("--valuable", nargs="+", default=["purchase"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("--likes-only", action="store_true", help="fit without dislikes, to measure the fixed penalty")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    args.options = dict(each.split("=", 1) for each in args.set)
    table = pd.read_csv(args.folder / "interactions.tsv", sep="\t", dtype={"user": str, "item": str})
    catalogue = args.folder / "items.tsv"
    {"types": types, "dislikes": dislikes}[args.what](table, catalogue if catalogue.exists() else None, args)
