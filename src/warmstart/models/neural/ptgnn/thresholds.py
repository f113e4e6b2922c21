"""Only a well-observed node's vector is reliable enough to serve as a ground truth."""

import numpy as np

from warmstart.arrays import Array
from warmstart.data.dataset import Dataset
from warmstart.models.neural.ptgnn.config import PTGNNConfig

MIN_TARGETS = 30


def well_observed(data: Dataset, config: PTGNNConfig) -> Array:
    """Return the well-observed nodes, with items numbered after users. A kind with too few is left out."""
    flags = data.activity >= config.user_threshold, data.popularity >= config.item_threshold
    return np.flatnonzero(np.concatenate([warm & (warm.sum() >= MIN_TARGETS) for warm in flags]))


def scarcity(data: Dataset, config: PTGNNConfig) -> list[str]:
    """Return a message, with its remedy, for each kind of node of which too few are well observed."""
    messages = []
    for kind, degrees, threshold in (
        ("user", data.activity, config.user_threshold),
        ("item", data.popularity, config.item_threshold),
    ):
        if (count := np.count_nonzero(degrees >= threshold)) < MIN_TARGETS:
            enough = int(np.sort(degrees)[-MIN_TARGETS]) if len(degrees) >= MIN_TARGETS else 0
            remedy = f"Set {kind}_threshold={enough} or lower." if enough else f"No {kind}_threshold helps: add data."
            messages.append(
                f"too few {kind}s are well observed for PT-GNN to learn from: {count} have {threshold} interactions "
                f"or more, and it needs {MIN_TARGETS}. {remedy}"
            )
    return messages
