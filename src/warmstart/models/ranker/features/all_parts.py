import numpy as np

from warmstart.arrays import Array
from warmstart.models.ranker.candidates.user_knn import NeighbourScores
from warmstart.models.ranker.features import feedback, taste, timing
from warmstart.models.ranker.features.content import QueryContent
from warmstart.models.ranker.index.feature_index import STRENGTHS
from warmstart.models.ranker.scaling import Features


def compute_features(content: QueryContent, penalty: feedback.DislikePenalty, items: Array) -> Features:
    """A key is `part.name`. Those of the part `prior` enter only the fixed blend."""
    knn, index = content.knn, content.knn.index
    parts, means, vectors = index.parts, index.item_means(items), index.plain.items(items)
    features = behaviour_features(knn, items, vectors)
    features |= {"prior.trend": timing.trend_log_lift(index, items), "prior.penalty": penalty(items)}
    if "attributes" in parts:
        features |= content.features(items)
    if "weights" in parts:
        features["weights.mean"] = means[STRENGTHS]
    if "types" in parts:
        features |= feedback.type_features(knn, means, vectors)
    if "dislikes" in parts:
        features |= feedback.dislike_features(knn, penalty.items, items, vectors)
        # Where it is learned how far a dislike counts, the fixed penalty is only one more feature.
        features["dislikes.penalty"], features["prior.penalty"] = features["prior.penalty"], 0.0
    if "trends" in parts:
        features |= taste.withheld_features(knn, items)
    if "sequence" in parts:
        features |= timing.sequence_features(knn, items, np.asarray(features["base.popularity"]))
    if "repeats" in parts or len(knn.query.own.items):
        features |= timing.repeat_features(knn, items, means)
    return features


def behaviour_features(knn: NeighbourScores, items: Array, vectors: Array) -> Features:
    """Both scorers read these. `vectors` are the items' in the SVD of the interactions."""
    index = knn.index
    popularity = (index.popularity[items] + 1).astype(np.float32) / (index.active_count + 1)
    features = (
        taste.query_features(knn) | taste.user_knn_features(knn, items, popularity) | taste.walk_features(knn, items)
    )
    if "latent" in index.parts:
        features |= taste.latent_features(knn, items, popularity, vectors)
    if "trends" in index.parts:
        features |= timing.trend_features(knn, items)
    return features
