"""The papers' ranking tasks. Each splits its data only when a run needs it, which a resumed study may not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import scipy.sparse as sp

from warmstart.arrays import binary, keep_entries
from warmstart.data.dataset import Dataset
from warmstart.evaluation.ranking import RankingTask
from warmstart.evaluation.runs import FELL_BACK, PerUserMetrics
from warmstart.evaluation.split import TrainTestSplit, split_rng
from warmstart.models.base import Config
from warmstart.models.fitting import FittedModel

# Options are tuned on one split's validation data, so the seeds keep to that split and vary only the training.
SPLIT_SEED = 0
# A stored run keeps these metrics of its protocol, and tuning maximises the first.
STORED_METRICS = {
    "paper": ("ndcg@10", "recall@10", "map@10", "ndcg@5", "ndcg@20", "ndcg@50"),
    "extreme": ("ndcg@10", "recall@10", "map@10"),
    "extrinsic": ("ndcg@20", "recall@20", "ndcg@200", "recall@200"),
    "intrinsic": ("spearman",),
}


@dataclass(eq=False, kw_only=True)
class StudyRankingTask(RankingTask):
    dropped: float
    """This share of the friendships has been left out of `data`."""

    @classmethod
    def of(cls, data: Dataset, device: str, protocol: str, dropped: float = 0.0) -> Self:
        return cls(
            data=drop_friendships(data, dropped),
            protocol=protocol,
            split_seed=SPLIT_SEED,
            device=device,
            cutoffs=tuple({int(metric.partition("@")[2]) for metric in STORED_METRICS[protocol]}),
            reuse_first_stages=True,
            dropped=dropped,
        )

    @property
    def cache_key(self) -> dict[str, Any]:
        return super().cache_key | {"dropped": self.dropped}

    def search_space(self, config: Config, grid: bool) -> Mapping[str, Sequence[Any]]:
        space = super().search_space(config, grid)
        # The extrinsic study compares the variants at one depth, and on one ground truth.
        compared = ("variant", "layers", "teacher_l2") if self.protocol == "extrinsic" else ()
        return {name: values for name, values in space.items() if name not in compared}

    def measure(self, fitted: FittedModel, split: TrainTestSplit) -> dict[str, PerUserMetrics]:
        return {
            name: PerUserMetrics(
                each.users, {key: each.values[key] for key in (FELL_BACK, *STORED_METRICS[self.protocol])}
            )
            for name, each in super().measure(fitted, split).items()
        }


def drop_friendships(data: Dataset, share: float) -> Dataset:
    """A larger share drops all that a smaller one does. A mutual friendship goes in both directions."""
    ties = data.friends if data.directed else binary(sp.triu(data.friends, format="csr"))
    kept = keep_entries(ties, split_rng(SPLIT_SEED, "dropped ties").permutation(ties.nnz) >= round(share * ties.nnz))
    return replace(data, friends=kept if data.directed else binary(kept + kept.T))
