from dataclasses import dataclass, field

import numpy as np

from warmstart.arrays import Array
from warmstart.models.ranker.candidates.neighbours import RankerQuery, find_neighbours
from warmstart.models.ranker.candidates.user_knn import NeighbourScores
from warmstart.models.ranker.index.feature_index import FeatureIndex
from warmstart.models.ranker.mlp import NumpyMLP
from warmstart.models.ranker.scaling import Features, FeatureScaler
from warmstart.models.ranker.stored import Stored

MAX_LOG = 10.0


@dataclass(frozen=True, eq=False)
class NeighbourSimilarityModel(Stored):
    """A neighbour's similarity to the query is exp(prior + network). By default there is only the prior."""

    scaler: FeatureScaler = field(default_factory=FeatureScaler.empty)
    network: NumpyMLP = field(default_factory=NumpyMLP)

    def neighbour_scores(self, index: FeatureIndex, query: RankerQuery, neighbours: int) -> NeighbourScores:
        found = find_neighbours(index, query, neighbours)
        logs = self.network(self.scaler(found.features, len(found.users))) + prior_log_similarity(found.features)
        return NeighbourScores(index, found, np.exp(logs.clip(-MAX_LOG, MAX_LOG))[[0, -1]])


def prior_log_similarity(features: Features) -> Array:
    ties = 0.7 * features["base.is_friend"] + 0.5 * features["ties.cosine_relative"]
    social = ties + 0.2 * features["base.friend_item_similarity_relative"]
    return np.asarray(np.log(np.float32(0.05) + features["base.item_cosine_relative"] + social))
