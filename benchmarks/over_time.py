"""Two questions that a replay answers: how well the ranker lists repeats, and how its accuracy falls as its fit ages.

python benchmarks/over_time.py repeats FOLDER
python benchmarks/over_time.py ageing FOLDER

FOLDER has an interactions.tsv with times, and perhaps friends.tsv and items.tsv. The figure is NDCG@10 against the
first ten items that a known user takes in a step, after all the steps before it have been sent as events.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from intervals import margin

import warmstart as ws

CUTOFF, STEPS, USERS_PER_STEP = 10, 15, 100
DISCOUNTS = 1 / np.log2(np.arange(CUTOFF) + 2)


def ndcg(items: list[str], truth: set[str]) -> float:
    return (
        sum(gain for gain, item in zip(DISCOUNTS, items, strict=False) if item in truth) / DISCOUNTS[: len(truth)].sum()
    )


def fit(rows: pd.DataFrame, share: float, name: str, args: argparse.Namespace) -> ws.Recommender:
    tables = {table: path for table in ("friends", "items") if (path := args.folder / f"{table}.tsv").exists()}
    data = ws.Dataset.load(rows[rows.time < rows.time.quantile(share)], **tables)
    return ws.fit(data, name, **(args.options if name == "ranker" else {}))


def steps(rows: pd.DataFrame, share: float) -> Iterator[tuple[pd.DataFrame, pd.DataFrame, pd.Series]]:
    """Yield the rows before each step, its own, and the next items of some of the users who are in both."""
    for start, end in pairwise([*rows.time.quantile(np.linspace(share, 1, STEPS + 1)[:-1]).unique(), np.inf]):
        past, step = rows[rows.time < start], rows[rows.time.between(start, end, "left")]
        coming = step[step.user.isin(past.user)].drop_duplicates(["user", "item"]).groupby("user").item.agg(list)
        yield (
            past,
            step,
            coming.sample(min(len(coming), USERS_PER_STEP), random_state=0).map(lambda own: set(own[:CUTOFF])),
        )


def scores(model: ws.Recommender, truths: pd.Series, **query: bool) -> list[float]:
    answers = model.recommend_many({"user": user, **query} for user in truths.index)
    return [ndcg([entry.item for entry in answer.items], truth) for answer, truth in zip(answers, truths, strict=True)]


def repeats(rows: pd.DataFrame, args: argparse.Namespace) -> None:
    """A short list of own items is filled from the trending list."""
    models, results = {name: fit(rows, 0.7, name, args) for name in ("ranker", "trending")}, defaultdict(list)
    for past, step, truths in steps(rows, 0.7):
        own = past[past.user.isin(truths.index)].groupby(["user", "item"]).time.agg(visits="nunique", last="max")
        trending = [entry.item for entry in models["trending"].recommend().items]
        for name, keys in (("most frequent", ["visits", "last"]), ("most recent", ["last", "visits"])):
            for user, truth in truths.items():
                listed = own.loc[user].sort_values(keys, ascending=False).index[:CUTOFF]
                results[name].append(ndcg(list(dict.fromkeys([*listed, *trending])), truth))
        results["ranker"] += scores(models["ranker"], truths, repeats=True)
        for model in models.values():
            model.update(interactions=step.to_dict("records"))
    report(pd.DataFrame(results))


def ageing(rows: pd.DataFrame, args: argparse.Namespace) -> None:
    """Fits on ever less of the log are told the rest as events, and judged on the same last tenth."""
    rows, results = rows.drop_duplicates(["user", "item"]), defaultdict(list)
    for name, share in (("ranker", 0.9), ("ranker", 0.6), ("ranker", 0.3), ("trending", 0.9)):
        model = fit(rows, share, name, args)
        model.update(interactions=rows[rows.time.between(*rows.time.quantile([share, 0.9]), "left")].to_dict("records"))
        for _, step, truths in steps(rows, 0.9):
            results[f"{name}, fitted on {share:.0%}"] += scores(model, truths)
            model.update(interactions=step.to_dict("records"))
    report(pd.DataFrame(results))


def report(table: pd.DataFrame) -> None:
    print(
        f"{len(table):,} queries; "
        + "; ".join(f"{name} {each.mean():.4f} ± {margin(each.to_numpy()):.4f}" for name, each in table.items())
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=("repeats", "ageing"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("--validation", action="store_true", help="use only the first 70%% of the log")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    args.options = dict(each.split("=", 1) for each in args.set)
    log = pd.read_csv(args.folder / "interactions.tsv", sep="\t", dtype={"user": str, "item": str})
    log = log[log.event != "cancel"] if "event" in log else log
    log = log[["user", "item", "timestamp"]].rename(columns={"timestamp": "time"}).sample(frac=1, random_state=0)
    log = log[log.time < log.time.quantile(0.7)] if args.validation else log
    {"repeats": repeats, "ageing": ageing}[args.what](log.sort_values("time", kind="stable"), args)
