import numpy as np

from warmstart.arrays import NO_INDICES, Array
from warmstart.models.ranker.candidates.user_knn import NeighbourScores
from warmstart.models.ranker.features import feedback, taste, timing
from warmstart.models.ranker.features.content import QueryContent
from warmstart.models.ranker.index.feature_index import STRENGTHS
from warmstart.models.ranker.scaling import Features
from warmstart.models.ranker.vectors import from_bfloat16

_WITH_MEANS = {"weights", "types", "repeats"}


def compute_features(content: QueryContent, penalty: feedback.DislikePenalty, items: Array) -> Features:
    """A key is `part.name`. Those of the part `prior` enter only the fixed blend."""
    knn, index = content.knn, content.knn.index
    parts, vectors = index.parts, index.plain.items(items)
    means = index.item_means(items) if parts & _WITH_MEANS or len(knn.query.own.items) else NO_INDICES
    features = behaviour_features(knn, items, vectors)
    features |= {"prior.trend": timing.trend_log_lift(index, items), "prior.penalty": penalty(items)}
    if "attributes" in parts:
        features |= content.features(items)
    if "weights" in parts:
        features["weights.mean"] = means[STRENGTHS]
    if "types" in parts:
        features |= feedback.type_features(knn, means, from_bfloat16(vectors))
    if "dislikes" in parts:
        features |= feedback.dislike_features(knn, penalty.items, items, from_bfloat16(vectors))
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
    holders = index.popularity.take(items).astype(np.float32)
    popularity = (holders + 1) / (index.active_count + 1)
    features = taste.user_knn_features(knn, items, popularity)
    features |= taste.walk_features(knn, items, holders)
    if "latent" in index.parts:
        features |= taste.latent_features(knn, items, popularity, vectors)
    if "trends" in index.parts:
        features |= timing.trend_features(knn, items)
    return features
