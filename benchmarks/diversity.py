"""What each `diversity` setting costs in accuracy and gains in variety, on users hidden from the default model.

    python benchmarks/diversity.py FOLDER

FOLDER holds interactions.tsv and friends.tsv. The users name their friends and three items. Likeness is the mean
cosine between the audiences of two items in one list.
"""

import argparse
from pathlib import Path

import numpy as np

import warmstart as ws
from warmstart.arrays import inverse, scale_rows
from warmstart.data.splits import hold_out
from warmstart.evaluation.holdout import queries
from warmstart.metrics import ndcg


def main(folder):
    data = ws.Dataset.load(Path(folder) / "interactions.tsv", Path(folder) / "friends.tsv")
    holdout = hold_out(data, np.random.default_rng(0), min(1000, len(data.users) // 6), 0)
    model, cases = ws.fit(holdout.train), holdout.queries["friends + 3 items"]
    audiences = scale_rows(data.audiences, inverse(data.popularity, 0.5))
    print("diversity | NDCG@10 | likeness within a list | items in some list")
    for diversity in (0, 0.2, 0.4, 0.6, 0.8, 1):
        answers = model.recommend_many(query | {"diversity": diversity} for query in queries(cases, data))
        lists = np.array([[data.items.find(entry.item) for entry in answer.items] for answer in answers])
        cosines = [(audiences[items] @ audiences[items].T).toarray()[np.triu_indices(len(items), 1)] for items in lists]
        print(
            f"{diversity} | {ndcg(lists, cases.relevant).mean():.4f} | {np.mean(cosines):.3f} | {len(np.unique(lists))}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder")
    main(parser.parse_args().folder)
