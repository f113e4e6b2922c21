"""How good is a newcomer's list when their friends joined after the fit too?

    python benchmarks/new_friends.py FOLDER ranker mf

Two tenths of the users are hidden. One tenth asks, naming one friend from the other. That friend is known from events
alone, with three items or all; or, in a second fit, from the training data. Prints NDCG@10.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

import warmstart as ws
from warmstart import metrics
from warmstart.arrays import keep_entries, row, row_numbers
from warmstart.data.splits import unfriend


def without(data: ws.Dataset, users: np.ndarray) -> ws.Dataset:
    others = keep_entries(data.interactions, ~np.isin(row_numbers(data.interactions), users))
    return replace(data.restricted_to(others), friends=unfriend(data.friends, users))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="+")
    args = parser.parse_args()
    data, rng = ws.Dataset.load(args.folder / "interactions.tsv", args.folder / "friends.tsv"), np.random.default_rng(0)
    askers, joiners = np.array_split(rng.permutation(np.flatnonzero(data.activity)), 10)[:2]
    pairs = [(user, friend) for user in askers for friend in np.intersect1d(row(data.friends, user), joiners)[:3]]
    items = [
        [data.items[item] for item in rng.permutation(row(data.interactions, user))] for user in range(len(data.users))
    ]

    def ndcg(model: ws.Recommender) -> str:
        answers = model.recommend_many({"friends": [data.users[friend]]} for _, friend in pairs)
        hits = [
            [entry.item in items[user] for entry in answer.items]
            for (user, _), answer in zip(pairs, answers, strict=True)
        ]
        return f"{metrics.accuracy(np.array(hits), data.activity[[user for user, _ in pairs]], 10)['ndcg'].mean():.4f}"

    print(f"{len(pairs):,} queries\nmodel | friend unknown | 3 items in events | all in events | all in training")
    for name in args.models:
        model = ws.fit(without(data, np.append(askers, joiners)), name)
        figures = [ndcg(model)]
        for count in (3, None):
            events = ({"user": data.users[user], "item": item} for user in joiners for item in items[user][:count])
            figures.append(ndcg(model.update(interactions=events)))
        print(name, *figures, ndcg(ws.fit(without(data, askers), name)), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
