"""A candidate's score is a fixed prior, plus a network's residual, plus that of LambdaMART's trees."""

from dataclasses import dataclass, field

import numpy as np

from warmstart.arrays import Array
from warmstart.models.ranker.mlp import NumpyMLP
from warmstart.models.ranker.scaling import Features, FeatureScaler
from warmstart.models.ranker.stored import Stored
from warmstart.models.ranker.trees import TreeEnsemble

PRIOR_FEATURES = (
    *("base.similarity", "base.friend_item_similarity", "base.walk"),
    *("sequence.recent_cosine", "sequence.after"),
)
PRIOR_POPULARITY_WEIGHT, PRIOR_RETURN_WEIGHT = 0.15, 5.0
AVERSION = 35.0
"""Training aims at likes, but the more of a query is dislikes, the more an often disliked item loses."""
UNLEARNED_NEXT_WEIGHT = 4.0
"""Where nothing is learned, an item that always came next after the latest one gains this much."""
QUERY_TYPES = 4


@dataclass(frozen=True, eq=False)
class CandidateScorer(Stored):
    """By default nothing is learned, and the score is the prior."""

    scaler: FeatureScaler = field(default_factory=FeatureScaler.empty)
    network: NumpyMLP = field(default_factory=NumpyMLP)
    trees: TreeEnsemble = field(default_factory=TreeEnsemble.empty)
    use_trees: Array = field(default_factory=lambda: np.zeros(QUERY_TYPES, bool))
    """The trees are used only for the types of query whose held-out NDCG they raised."""

    def __call__(self, features: Features, count: int) -> Array:
        if not len(self.scaler.names):
            return np.asarray(
                prior_score(features) + UNLEARNED_NEXT_WEIGHT * features.get("sequence.next", 0.0) - _aversion(features)
            )
        learned = prior_score(features) + self.residual(self.scaler(features, count), query_type(features))
        return np.asarray(learned - _aversion(features))

    def residual(self, inputs: Array, query_types: Array | int) -> Array:
        """`inputs` is scaled features by rows."""
        values: Array = self.network(inputs)[0]
        return values + self.trees(inputs) * self.use_trees[query_types] if len(self.trees) else values


def _aversion(features: Features) -> Array | float:
    return AVERSION * features.get("dislikes.query_share", 0.0) * features.get("dislikes.rate", 0.0)


def prior_score(features: Features) -> Array:
    """Estimate the log of the chance that the user has the item, by a fixed blend, its trend and the penalty."""
    chance = PRIOR_POPULARITY_WEIGHT * features["base.popularity"]
    for name in filter(features.__contains__, PRIOR_FEATURES):
        chance += features[name]
    if isinstance(trend := features["prior.trend"], np.ndarray):
        chance *= np.exp(trend)
    if "repeats.item_rate" in features:
        chance += PRIOR_RETURN_WEIGHT * features["repeats.item_rate"] ** 0.5 * features["repeats.visits_relative"]
    return np.asarray(np.log(chance) - features["prior.penalty"], np.float32)


def query_type(features: Features) -> int:
    """Return 1 if the query has friends, 2 if it has items, 3 if it has both, and otherwise 0."""
    return bool(features["base.query_friends"]) + 2 * bool(features["base.query_items"])
