"""A second, small scorer ranks the items that have few users or none, by their content and those few."""

from dataclasses import dataclass, field

import numpy as np

from warmstart.arrays import Array
from warmstart.models.ranker.features.content import QueryContent
from warmstart.models.ranker.index.feature_index import FeatureIndex
from warmstart.models.ranker.mlp import NumpyMLP
from warmstart.models.ranker.scaling import Features, FeatureScaler
from warmstart.models.ranker.stored import Stored

BEHAVIOUR = (
    *("base.similarity", "base.similarity_sq", "base.uniform_count", "base.friends", "base.common_friends_cosine"),
    *("base.walk", "base.walk_lift", "latent.history_cosine", "latent.max_history_cosine", "latent.joint_both_cosine"),
    *("latent.joint_neighbours_cosine", "sequence.walk_lift", "trends.age", "trends.rate", "trends.idle"),
)
"""These features of the main scorer are read too. They are zero for an item whose users may not be used."""
PRIOR_SIMILARITY = 30.0
SETTLED_ITEM_LIKES = 2.0
"""An item that still had few users in the fit is no average new item. It starts from the chance of so many likes."""


@dataclass(frozen=True, eq=False)
class ColdScorer(Stored):
    """A score is the log of an item's chance over that of an average new item. By default nothing is learned."""

    scaler: FeatureScaler = field(default_factory=FeatureScaler.empty)
    network: NumpyMLP = field(default_factory=NumpyMLP)
    new_share: Array = field(default_factory=lambda: np.array([0.15]))
    """This share of people's picks went to new items in training."""
    new_items: int = 0
    """So many items were new at a time."""

    def __call__(self, features: Features, count: int) -> Array:
        return np.asarray(cold_prior(features) + self.network(self.scaler(features, count))[0], np.float32)

    def log_chances(self, index: FeatureIndex, items: Array) -> Array:
        """Return the log of the chance that an average item of the same standing is a person's next pick."""
        usual = self.new_items or self.new_share[0] * len(index.data.items)
        new = self.new_share[0] / max(1, usual, len(index.new_items))
        return np.log(np.where(index.was_held[items], SETTLED_ITEM_LIKES / max(1, index.like_count), new))


def cold_features(content: QueryContent, items: Array, behaviour: Features, rows: Array) -> Features:
    """The first items are at `rows` in the features of the main scorer, and the users of the others are not used."""
    knn = content.knn
    features = content.features(items) | content.audience_features(items)
    known = np.zeros((len(BEHAVIOUR) + 1, len(items)), np.float32)
    known[-1, : len(rows)] = knn.index.popularity[items[: len(rows)]]
    for values, name in zip(known, BEHAVIOUR, strict=False):
        if len(rows) and name in behaviour:
            values[: len(rows)] = np.asarray(behaviour[name])[rows]
    features |= dict(zip((*BEHAVIOUR, "base.users"), known, strict=True))
    query = {"friends": len(knn.query.friends), "items": len(knn.query.history.items)}
    return (
        features
        | {f"base.query_{name}": value for name, value in query.items()}
        | {"base.is_simulated": knn.query.is_simulated}
    )


def cold_prior(features: Features) -> Array:
    likeness = features["attributes.terms_power_2"] + features["attributes.neighbours"] / 10
    likeness = likeness + features.get("attributes.sentence_power_4", 0.0)
    return np.asarray(np.log(0.5 + PRIOR_SIMILARITY * likeness) + features["audience.popularity"], np.float32)
