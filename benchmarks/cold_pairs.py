"""What PT-GNN's fine-tuning loses where cold users keep one item, and so give it no pair to train on.

    python benchmarks/cold_pairs.py FOLDER popularity ptgnn:layers=3,item_vectors=encoded [--users 5000]

Each model is fitted on the `extrinsic` split without friendships, and again after some cold users who are not tested
have been given a second item. As many others lose their only one, so the amount of data and the queries stay the same.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from intervals import margin

import warmstart as ws
from warmstart.arrays import binary, keep_entries, row_numbers
from warmstart.data.splits import places_in_rows
from warmstart.evaluation.runs import RunSpec
from warmstart.evaluation.specs import ModelSpec
from warmstart.evaluation.split import TrainTestSplit
from warmstart.studies.tasks import StudyRankingTask


def with_pairs(data: ws.Dataset, split: TrainTestSplit, count: int, rng: np.random.Generator) -> TrainTestSplit:
    kept, hidden = split.train.interactions, binary(data.interactions - split.train.interactions)
    single = np.flatnonzero((split.train.activity == 1) & (data.activity > 1))
    untested = rng.permutation(np.setdiff1d(single, split.scenarios["cold user"].users))
    gaining, losing = untested[:count], untested[count : 2 * count]
    second = keep_entries(hidden, np.isin(row_numbers(hidden), gaining) & (places_in_rows(hidden, rng, None) == 0))
    return replace(split, train=data.restricted_to(keep_entries(kept, ~np.isin(row_numbers(kept), losing)) + second))


def only_users_with_pairs(split: TrainTestSplit) -> TrainTestSplit:
    kept = split.train.interactions
    paired = keep_entries(kept, split.train.activity[row_numbers(kept)] > 1)
    return replace(split, train=split.train.restricted_to(paired))


def ndcg(task: StudyRankingTask, split: TrainTestSplit, model: str) -> str:
    values = task.measure(task.fit(split, RunSpec(ModelSpec(model))), split)["cold user"].values["ndcg@20"]
    return f"{values.mean():.3f} ± {margin(values):.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--users", type=int, default=5000)
    args = parser.parse_args()
    task = StudyRankingTask.of(ws.Dataset.load(args.folder / "interactions.tsv"), "cpu", "extrinsic", dropped=1.0)
    split = task.split(0)
    splits = split, with_pairs(task.data, split, args.users, np.random.default_rng(0))
    print("Interactions", *(each.train.interactions.nnz for each in splits), sep=" | ")
    print("Users with two items or more", *((each.train.activity > 1).sum() for each in splits), sep=" | ")
    among = (ndcg(task, only_users_with_pairs(each), "popularity") for each in splits)
    print("popularity among those users", *among, sep=" | ", flush=True)
    for model in args.models:
        print(model, *(ndcg(task, each, model) for each in splits), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
