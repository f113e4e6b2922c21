"""How well an item suits the people who are like the query, and its latent vectors."""

from functools import cache

import numpy as np

from warmstart.arrays import Array
from warmstart.kernels import latent, walks
from warmstart.kernels import user_knn as kernels
from warmstart.models.ranker.candidates.user_knn import NeighbourScores, channels_of
from warmstart.models.ranker.features.audience import audience_features
from warmstart.models.ranker.scaling import Features

MAX_ITEM_USERS = 200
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
_NEAREST = "joint_both", "joint_neighbours"
_DIRECTIONS = "history", "friends", "latest", "joint_history", "joint_ties", "joint_friends", *_NEAREST
_LATENT_NAMES = (
    *(f"latent.{name}{form}" for name in _DIRECTIONS for form in ("", "_cosine")),
    *(f"latent.{name}_{form}" for form in ("relative", *latent.LOW_RANKS) for name in _NEAREST),
    *("latent.max_history_cosine", "latent.norm"),
)


def user_knn_features(knn: NeighbourScores, items: Array, popularity: Array) -> Features:
    names, plan = _knn_plan(knn.index.parts)
    scales, channel = (knn.weight_sums, knn.max_scores), knn.channels["base.similarity_sq"]
    rows = kernels.score_features(knn.scores.slots, knn.scores.sums, scales, plan, items, popularity)
    features: Features = dict(zip(names, rows, strict=False))
    features["base.popularity"] = popularity
    features["base.neighbours"] = len(knn.neighbourhood.users)
    features["base.max_item_cosine"] = knn.neighbourhood.traits[kernels.ITEM_COSINE].max(initial=0)
    features["base.agreement"] = knn.max_scores[channel] / knn.weight_sums[channel]
    return features


@cache
def _knn_plan(parts: frozenset[str]) -> tuple[list[str], Array]:
    plan = {}
    for key, channel in channels_of(parts).numbers.items():
        plan[key] = channel, kernels.SHARE
        if (name := key.partition(".")[2]) in _WITH_RELATIVE and not key.startswith("weights"):
            plan[f"{key}_relative"] = channel, kernels.RELATIVE
        if name in _WITH_LIFT and not key.startswith("weights"):
            plan[f"{key}_lift"] = channel, kernels.LIFT
        if key in ("base.friends", "base.uniform"):
            plan[f"{key}_count"] = channel, kernels.COUNT
    return [*plan], np.array([*plan.values()])


def walk_features(knn: NeighbourScores, items: Array, holders: Array) -> Features:
    """Describe the query, and count its three-step walks that end at the item, through any of the item's users."""
    index, found = knn.index, knn.neighbourhood
    count, people, (_, slots, sums) = len(found.history.items), index.active_count, found.common_items
    rarity, degree, activity, total, recent = kernels.query_statistics(
        (index.activity, index.popularity, index.ties.sizes),
        (found.friends, found.history.items, found.recency),
        people,
    )
    means = walks.gather_means(index.likes.by_item.arrays, items, slots, sums, MAX_ITEM_USERS if count else 0).T
    normalised = means[2] / max(1, count)
    features: Features = {
        "base.query_friends": len(knn.query.friends),
        "base.query_items": len(knn.query.history.items),
        "base.history_popularity": rarity,
        "base.friend_degree": degree,
        "base.friend_activity": activity,
        "base.walk": normalised * holders,
        "base.walk_lift": normalised * people,
        "base.walk_plain_lift": means[0] * (people / (total + 1e-9)),
    }
    if len(index.audiences):
        features |= audience_features(knn, items, holders, means)
    if "sequence" in index.parts:
        scale = people / (recent + 1e-9)
        features |= {"sequence.walk_lift": means[3] * scale, "sequence.walk_lately_lift": means[4] * scale}
    return features


def withheld_features(knn: NeighbourScores, items: Array) -> Features:
    count = len(knn.query.withheld.items)
    shared, lately = knn.shared_with_withheld[items].T if count else (0.0, 0.0)
    return {"trends.withheld_shared": shared, "trends.withheld_lately": lately, "trends.query_withheld": count}


def latent_features(knn: NeighbourScores, items: Array, popularity: Array, plain: Array) -> Features:
    """`plain` has the items' vectors in the SVD of the interactions."""
    index, found = knn.index, knn.neighbourhood
    vectors = plain, plain if index.joint is index.plain else index.joint.items(items)
    directions = found.vectors, found.joint_vectors
    rows = latent.latent_features(vectors, directions, found.history_vectors, popularity, knn.max_latent_scores)
    features: Features = dict(zip(_LATENT_NAMES, rows, strict=False))
    if "sequence" not in index.parts:
        del features["latent.latest"], features["latent.latest_cosine"]
    return features
