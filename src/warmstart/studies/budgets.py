"""How many trials and seeds a study is given."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from warmstart.arrays import keep_entries, row_numbers
from warmstart.data.dataset import Dataset

ONE_WAY_SHARE = 1 / 3


@dataclass(frozen=True)
class StudyBudget:
    name: str
    trials: float
    """Each model gets so many."""
    seeds: tuple[int, ...]
    spread_seeds: tuple[int, ...]
    """These are for a figure that shows the spread between seeds."""
    grid: bool = False
    options: Mapping[str, Any] = field(default_factory=dict)
    """These are fixed for every model that has them, and are not searched."""


BUDGETS = {
    budget.name: budget
    for budget in (
        StudyBudget("quick", 0, (0,), (0, 1, 2), options={"epochs": 4, "dim": 16, "quality": "fast"}),
        StudyBudget("standard", 8, tuple(range(3)), tuple(range(10))),
        StudyBudget("paper", np.inf, tuple(range(50)), tuple(range(50)), grid=True),
    )
}


def small_community() -> Dataset:
    """Return synthetic data on which every study can run: some users are cold, and some ties go one way."""
    data = Dataset.synthetic(400, 250, items_per_user=14, likeness=0.9)
    upward = row_numbers(data.friends) < data.friends.indices
    kept = upward | (np.random.default_rng(0).random(data.friends.nnz) >= ONE_WAY_SHARE)
    return replace(data, friends=keep_entries(data.friends, kept), directed=True)
