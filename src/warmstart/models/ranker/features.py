"""These features describe a query and an item. None depends on which other items are candidates."""

import numpy as np

from warmstart.arrays import Array
from warmstart.kernels.scoring import project, weighted_row_sum
from warmstart.models.ranker.candidates.user_knn import MAX_WORDS, WORD_SMOOTHING, NeighbourScores
from warmstart.models.ranker.index.added import AddedItemIndex
from warmstart.models.ranker.index.items import ItemFeatures
from warmstart.models.ranker.scaling import Features
from warmstart.models.ranker.sparse import EPSILON, OrderedCSR, mean_or_zero

MAX_ITEM_USERS, MAX_COMPARED_ITEMS = 200, 32
# The leading components alone say which broad cluster an item belongs to.
LOW_RANKS = (8, 32)
_PART_OF_SCHEME = {"common_friends_cosine": "ties", "rated_friends": "weights", "rated_similarity": "weights"}
# These schemes' scores are also divided by the query's best (`_relative`), or by the item's popularity (`_lift`).
_WITH_BOTH = {"item_cosine", "common_friends_cosine", "friend_item_similarity", "similarity", "similarity_sq"}
_WITH_RELATIVE = _WITH_BOTH | {"friends_similarity", "similarity_pow4", "idf_similarity_sq"}
_WITH_LIFT = _WITH_BOTH | {"friends_normalised", "idf_similarity", "uniform"}
_JOINT_NAMES = ("joint_history", "joint_ties", "joint_friends", "joint_both", "joint_neighbours")


def compute_features(knn: NeighbourScores, items: Array, added: AddedItemIndex | None = None) -> Features:
    """`items` are trained items, or else rows of `added`."""
    source = added or knn.index
    data, ease_rows = source.items, source.ease_rows[items]
    popularity = (data.popularity[items] + 1) / knn.index.users.active_count
    scores = (knn.scores if added is None else knn.scores_of(data, added.friend_items)).at(items)
    features = _query(knn) | _user_knn(knn, scores, popularity) | _random_walks(knn, data, items)
    features |= _latent(knn, data, items, popularity) | _item_statistics(knn, data, items)
    ease_scales = 1 if added is None else added.ease_scales[items]
    for name, (rows, weights) in knn.ease_inputs.items():
        features[f"ease.{name}"] = weighted_row_sum(knn.index.ease, rows, weights, ease_rows) * ease_scales
    return features | (_content(knn, data.words, items) if data.words.width else {})


def content_log_lift(knn: NeighbourScores, words: OrderedCSR, items: Array) -> Array:
    """Return the log of how much likelier their words make these cold items than an average item."""
    features = _content(knn, words, items)
    match = features["attributes.neighbours"]
    if len(knn.neighbourhood.history):
        match = (match + features["attributes.history"]) / 2
    return np.asarray(match + features["attributes.popularity_lift"] - np.log1p(np.float32(1 / WORD_SMOOTHING)))


def _query(knn: NeighbourScores) -> Features:
    found, channel = knn.neighbourhood, knn.channels["similarity_sq"]
    shared = ("query_friends", "query_items", "history_popularity", "friend_degree", "friend_activity")
    return {f"base.{name}": found.features[f"base.{name}"] for name in shared} | {
        "base.max_similarity": knn.max_similarity,
        "base.agreement": knn.max_scores[channel] / knn.weight_sums[channel],
        "traits.query_friend_adoption_rate": mean_or_zero(knn.index.users.friend_adoption_rate[found.friends]),
    }


def _user_knn(knn: NeighbourScores, scores: Array, popularity: Array) -> Features:
    shares = scores / knn.weight_sums[:, None]
    relative, lifts = scores / knn.max_scores[:, None], shares / popularity
    features: Features = {"base.popularity": popularity}
    for name, channel in knn.channels.items():
        key = f"{_PART_OF_SCHEME.get(name, 'base')}.{name}"
        features[key] = shares[channel]
        if name in _WITH_RELATIVE:
            features[f"{key}_relative"] = relative[channel]
        if name in _WITH_LIFT:
            features[f"{key}_lift"] = lifts[channel]
    return features | {f"base.{name}_count": scores[knn.channels[name]] for name in ("friends", "uniform")}


def _random_walks(knn: NeighbourScores, data: ItemFeatures, items: Array) -> Features:
    """Count the three-step walks that end at the item, through all its users and not only the neighbours."""
    found, users, popularity = knn.neighbourhood, knn.index.users, data.popularity[items]
    features: Features = {}
    for key, overlaps, degrees in (
        ("base.walk", found.common_items, knn.index.items.popularity[found.history]),
        ("ties.walk", found.common_friends, users.degree[found.friends]),
    ):
        plain, _, normalised = data.item_users.gather_means(items, overlaps, MAX_ITEM_USERS if len(degrees) else 0)
        normalised /= max(1, len(degrees))
        features[key] = normalised * popularity
        features[f"{key}_lift"] = normalised * users.active_count
        features[f"{key}_plain_lift"] = plain * (users.active_count / (degrees.sum() + EPSILON))
    return features


def _latent(knn: NeighbourScores, data: ItemFeatures, items: Array, popularity: Array) -> Features:
    features: Features = {}
    root = np.sqrt(popularity)
    for factors, directions, names in (
        (data.factors, knn.neighbourhood.vectors, ("history", "friends")),
        (data.joint_factors, knn.joint_vectors, _JOINT_NAMES),
    ):
        products = project(factors.vectors, items, directions)
        for name, score, cosine in zip(names, products * root, products * factors.inverse_norms[items], strict=True):
            features[f"latent.{name}"], features[f"latent.{name}_cosine"] = score, cosine
    for name, best in zip(_JOINT_NAMES[-2:], knn.max_latent_scores, strict=True):
        features[f"latent.{name}_relative"] = features[f"latent.{name}"] / best
    for rank in LOW_RANKS:
        both, neighbours = project(data.joint_factors.vectors, items, knn.joint_vectors[-2:, :rank].copy()) * root
        features[f"latent.joint_both_{rank}"], features[f"latent.joint_neighbours_{rank}"] = both, neighbours
    history = knn.index.items.factors.unit_vectors(knn.neighbourhood.history[:MAX_COMPARED_ITEMS])
    nearest = project(data.factors.vectors, items, history).max(axis=0, initial=0)
    features["latent.max_history_cosine"] = nearest * data.factors.inverse_norms[items]
    features["latent.inverse_norm"] = data.factors.inverse_norms[items] * root
    return features


def _item_statistics(knn: NeighbourScores, data: ItemFeatures, items: Array) -> Features:
    trained, history = knn.index.items, knn.neighbourhood.history
    traits = ("friend_adoption_rate", "user_activity", "user_degree", "light_user_popularity", "social_popularity")
    features: Features = {f"traits.{name}": getattr(data, name)[items] for name in traits}
    features["weights.rating_percentile"] = data.rating_percentile[items]
    features["times.time_percentile"] = data.time_percentile[items]
    for key, own, of_history in (
        ("traits.popularity_gap", np.log1p(data.popularity[items]), np.log1p(trained.popularity[history])),
        ("traits.activity_gap", data.user_activity[items], trained.user_activity[history]),
        ("times.time_percentile_gap", data.time_percentile[items], trained.time_percentile[history]),
    ):
        features[key] = own - mean_or_zero(of_history) if len(history) else 0.0
    return features


def _content(knn: NeighbourScores, words: OrderedCSR, items: Array) -> Features:
    matches = words.gather_means(items, knn.word_profiles, MAX_WORDS)
    (lift,) = words.gather_means(items, knn.index.sparse_word_log_lift, MAX_WORDS)
    names = "history", "friends", "neighbours", "popularity_lift"
    return {f"attributes.{name}": values for name, values in zip(names, (*matches, lift), strict=True)}
