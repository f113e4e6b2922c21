import numpy as np

from warmstart.arrays import Array
from warmstart.models.ranker.candidates.user_knn import NeighbourScores
from warmstart.models.ranker.features import feedback, taste, timing
from warmstart.models.ranker.index.feature_index import STRENGTHS
from warmstart.models.ranker.scaling import Features


def compute_features(knn: NeighbourScores, penalty: feedback.DislikePenalty, items: Array) -> Features:
    """A key is `part.name`. Those of the part `prior` enter only the fixed blend."""
    index, parts = knn.index, knn.index.parts
    popularity = (index.popularity[items] + 1).astype(np.float32) / (index.active_count + 1)
    means, vectors = index.item_means(items), index.plain.items(items)
    features = (
        taste.query_features(knn) | taste.user_knn_features(knn, items, popularity) | taste.walk_features(knn, items)
    )
    features |= {"prior.trend": timing.trend_log_lift(index, items), "prior.penalty": penalty(items)}
    if "latent" in parts:
        features |= taste.latent_features(knn, items, popularity, vectors)
    if "attributes" in parts:
        features |= taste.word_features(knn, items)
    if "weights" in parts:
        features["weights.mean"] = means[STRENGTHS]
    if "types" in parts:
        features |= feedback.type_features(knn, means, vectors)
    if "dislikes" in parts:
        features |= feedback.dislike_features(knn, penalty.items, items, vectors)
        # Where it is learned how far a dislike counts, the fixed penalty is only one more feature.
        features["dislikes.penalty"], features["prior.penalty"] = features["prior.penalty"], 0.0
    if "trends" in parts:
        features |= timing.trend_features(knn, items) | taste.withheld_features(knn, items)
    if "sequence" in parts:
        features |= timing.sequence_features(knn, items, popularity)
    if "repeats" in parts or len(knn.query.own.items):
        features |= timing.repeat_features(knn, items, means)
    return features
