"""Which nodes are observed well enough for their vectors to be a ground truth."""

import numpy as np

from warmstart.arrays import Array
from warmstart.data.dataset import Dataset
from warmstart.models.neural.ptgnn.config import PTGNNConfig

FEWEST_TARGETS = 30


def well_observed(data: Dataset, config: PTGNNConfig) -> Array:
    """Users, then items, numbered as one. A kind of which there are too few is left out."""
    flags = data.activity >= config.user_threshold, data.popularity >= config.item_threshold
    return np.flatnonzero(np.concatenate([warm & (warm.sum() >= FEWEST_TARGETS) for warm in flags]))


def scarcity(data: Dataset, config: PTGNNConfig) -> list[str]:
    """A complaint, with its remedy, for each kind of node of which too few are well observed."""
    complaints = []
    for kind, degrees, threshold in (
        ("user", data.activity, config.user_threshold),
        ("item", data.popularity, config.item_threshold),
    ):
        if (count := np.count_nonzero(degrees >= threshold)) < FEWEST_TARGETS:
            enough = int(np.sort(degrees)[-FEWEST_TARGETS]) if len(degrees) >= FEWEST_TARGETS else 0
            remedy = f"Set {kind}_threshold={enough} or lower." if enough else f"No {kind}_threshold helps: add data."
            complaints.append(
                f"too few {kind}s are well observed for PT-GNN to learn from: {count} have {threshold} interactions "
                f"or more, and it needs {FEWEST_TARGETS}. {remedy}"
            )
    return complaints
