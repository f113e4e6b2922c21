"""Accuracy on held-out users, measured through the same queries that a caller would send."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from warmstart.arrays import Array, row
from warmstart.data.dataset import Dataset
from warmstart.data.splits import HeldOutQueries
from warmstart.metrics import ndcg
from warmstart.recommender import Recommender


def queries(held_out: HeldOutQueries, data: Dataset) -> Iterator[dict[str, Any]]:
    for index, user in enumerate(held_out.users):
        yield {
            "user": data.users[user] if user >= 0 else None,
            "friends": [data.users[friend] for friend in row(held_out.friends, index)],
            "history": [data.items[item] for item in row(held_out.history, index)],
        }


def held_out_ndcg(model: Recommender, held_out: HeldOutQueries, data: Dataset, cutoff: int = 10) -> Array:
    """Return each query's NDCG over the whole catalogue."""
    ranked = np.full((len(held_out), cutoff), -1)
    for index, answer in enumerate(model.recommend_many(queries(held_out, data), n=cutoff)):
        ranked[index, : len(answer.items)] = [data.items.find(entry.item) for entry in answer.items]
    return ndcg(ranked, held_out.relevant)
