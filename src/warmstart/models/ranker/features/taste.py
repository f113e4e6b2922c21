"""How well an item suits the people who are like the query, and its latent vectors."""

import numpy as np

from warmstart.arrays import Array
from warmstart.kernels.scoring import inverse_norms, project
from warmstart.models.ranker.candidates.user_knn import NeighbourScores
from warmstart.models.ranker.scaling import Features
from warmstart.models.ranker.vectors import EPSILON, mean_or_zero, unit_rows

MAX_ITEM_USERS, MAX_COMPARED_ITEMS = 200, 32
# The leading components alone say which broad cluster an item belongs to.
LOW_RANKS = (8, 32)
# These schemes' scores are also divided by the query's best (`_relative`), or by the item's popularity (`_lift`).
_WITH_BOTH = {
    "item_cosine",
    "common_friends_cosine",
    "friend_item_similarity",
    "similarity",
    "similarity_sq",
    "recent_cosine",
}
_WITH_RELATIVE = _WITH_BOTH | {"friends_similarity", "similarity_pow4", "similarity_2", "similarity_16"}
_WITH_LIFT = _WITH_BOTH | {"friends_normalised", "uniform"}
_JOINT_NAMES = ("joint_history", "joint_ties", "joint_friends", "joint_both", "joint_neighbours")


def query_features(knn: NeighbourScores) -> Features:
    index, found, channel = knn.index, knn.neighbourhood, knn.channels["base.similarity_sq"]
    return {
        "base.query_friends": len(knn.query.friends),
        "base.query_items": len(knn.query.history.items),
        "base.history_popularity": mean_or_zero(
            np.log((index.popularity[found.history.items] + 1) / (index.active_count + 1))
        ),
        "base.friend_degree": mean_or_zero(np.log1p(index.ties.sizes[found.friends])),
        "base.friend_activity": mean_or_zero(np.log1p(index.activity[found.friends])),
        "base.neighbours": len(found.users),
        "base.max_item_cosine": float(found.item_cosine.max(initial=0)),
        "base.agreement": knn.max_scores[channel] / knn.weight_sums[channel],
    }


def user_knn_features(knn: NeighbourScores, items: Array, popularity: Array) -> Features:
    scores = knn.scores.at(items)
    shares = scores / knn.weight_sums[:, None]
    relative, lifts = scores / knn.max_scores[:, None], shares / popularity
    features: Features = {"base.popularity": popularity}
    for key, channel in knn.channels.items():
        features[key] = shares[channel]
        if (name := key.partition(".")[2]) in _WITH_RELATIVE and not key.startswith("weights"):
            features[f"{key}_relative"] = relative[channel]
        if name in _WITH_LIFT and not key.startswith("weights"):
            features[f"{key}_lift"] = lifts[channel]
    return features | {f"base.{name}_count": scores[knn.channels[f"base.{name}"]] for name in ("friends", "uniform")}


def walk_features(knn: NeighbourScores, items: Array) -> Features:
    """Count the three-step walks that end at the item, through all its users and not only the neighbours."""
    index, found = knn.index, knn.neighbourhood
    degrees, people = index.popularity[found.history.items], index.active_count
    means = index.likes.by_item.gather_means(items, found.common_items, MAX_ITEM_USERS if len(degrees) else 0)
    normalised = means[2] / max(1, len(degrees))
    features: Features = {
        "base.walk": normalised * index.popularity[items].astype(np.float32),
        "base.walk_lift": normalised * people,
        "base.walk_plain_lift": means[0] * np.float32(people / (degrees.sum() + EPSILON)),
    }
    if "sequence" in index.parts:
        scale = np.float32(people / (found.recency @ np.sqrt(degrees) + EPSILON))
        features |= {"sequence.walk_lift": means[3] * scale, "sequence.walk_lately_lift": means[4] * scale}
    return features


def withheld_features(knn: NeighbourScores, items: Array) -> Features:
    count = len(knn.query.withheld.items)
    shared, lately = knn.shared_with_withheld[items].T if count else (0.0, 0.0)
    return {"trends.withheld_shared": shared, "trends.withheld_lately": lately, "trends.query_withheld": count}


def latent_features(knn: NeighbourScores, items: Array, popularity: Array, plain: Array) -> Features:
    """`plain` has the items' vectors in the SVD of the interactions."""
    index, found, features = knn.index, knn.neighbourhood, Features()
    root, rows, norms = np.sqrt(popularity), np.arange(len(items), dtype=np.int32), inverse_norms(plain)
    joint = plain if index.joint is index.plain else index.joint.items(items)
    for vectors, scales, directions, names in (
        (plain, norms, found.vectors, ("history", "friends", "latest")[: 2 + ("sequence" in index.parts)]),
        (joint, inverse_norms(joint), knn.joint_vectors, _JOINT_NAMES),
    ):
        products = project(vectors, rows, directions)
        for name, score, cosine in zip(names, products * root, products * scales, strict=False):
            features[f"latent.{name}"], features[f"latent.{name}_cosine"] = score, cosine
    for name, best in zip(_JOINT_NAMES[-2:], knn.max_latent_scores, strict=True):
        features[f"latent.{name}_relative"] = features[f"latent.{name}"] / best
    for rank in LOW_RANKS:
        both, neighbours = project(joint, rows, knn.joint_vectors[-2:, :rank].copy()) * root
        features[f"latent.joint_both_{rank}"], features[f"latent.joint_neighbours_{rank}"] = both, neighbours
    nearest = project(plain, rows, unit_rows(found.history_vectors[-MAX_COMPARED_ITEMS:])).max(axis=0, initial=0)
    return features | {"latent.max_history_cosine": nearest * norms, "latent.norm": 1 / (norms * root)}
