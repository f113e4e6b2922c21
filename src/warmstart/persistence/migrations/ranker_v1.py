"""Version 1 of the model file has other names for the ranker's arrays and features. Their values are the same."""

import re
from itertools import pairwise

import numpy as np

from warmstart.arrays import Arrays

# A key is a path of dotted words. A word that has two meanings is looked up with the word before it.
_WORDS = {
    "signals": "index",
    "likeness": "similarity",
    "unheld": "cold_items",
    "people": "users",
    "stock": "items",
    "word_shares": "word_frequency",
    "word_appeal": "word_log_lift",
    "lots": "sampling_order",
    "people.taste": "svd",
    "people.joint": "joint_svd",
    "stock.taste": "factors",
    "stock.joint": "joint_factors",
    "as_friends": "friend_factors",
    "table": "vectors",
    "energies": "eigenvalues",
    "echo": "friend_adoption_rate",
    "mainstream": "mean_log_popularity",
    "holdings": "user_items",
    "audiences": "item_users",
    "light_share": "light_user_popularity",
    "social_share": "social_popularity",
    "fondness": "rating_percentile",
    "era": "time_percentile",
    "scaling": "scaler",
    "knees": "scales",
    "centres": "means",
    "gains": "inverse_stds",
    "forest": "trees",
    "survivors": "bitmasks",
    "trusted": "use_trees",
}
# A feature is `part.stem` and perhaps a suffix. One that was named after an array follows that array's name.
_STEMS = _WORDS | {
    "friend": "is_friend",
    "shared_items": "common_items",
    "taste": "item_cosine",
    "rare_items": "item_resource_allocation",
    "kin": "friend_item_similarity",
    "friends_named": "query_friends",
    "items_named": "query_items",
    "shared": "common_friends",
    "relative": "cosine_relative",
    "ties.rare": "resource_allocation",
    "embedded": "embeddedness",
    "consensus": "joint_centroid",
    "closest": "max_similarity",
    "friend_echo": "query_friend_adoption_rate",
    "friends_damped": "friends_normalised",
    "friends_alike": "friends_similarity",
    "circle": "common_friends_cosine",
    "alike": "similarity",
    "alike2": "similarity_sq",
    "alike4": "similarity_pow4",
    "rare": "idf_similarity",
    "rare2": "idf_similarity_sq",
    "anyone": "uniform",
    "fond_friends": "rated_friends",
    "fond_alike": "rated_similarity",
    "joint_alike": "joint_neighbours",
    "nearest": "max_history_cosine",
    "distinctness": "inverse_norm",
    "attributes.alike": "neighbours",
    "appeal": "popularity_lift",
}
_FEATURE = re.compile(r"(\w+)\.(\w+?)(_relative|_lift|_count|_cosine|_gap|_\d+|)$")


def renamed(arrays: Arrays) -> Arrays:
    """Return all of a file's arrays, with the ranker's under their present names."""
    result = {_key(key) if key.startswith("model.") else key: array for key, array in arrays.items()}
    for name in ("model.similarity.scaler.names", "model.scorer.scaler.names"):
        utf8, offsets = result[f"{name}.utf8"].tobytes(), result[f"{name}.offsets"].tolist()
        features = [_FEATURE.sub(_feature, utf8[start:end].decode()).encode() for start, end in pairwise(offsets)]
        result[f"{name}.utf8"] = np.frombuffer(b"".join(features), np.uint8)
        result[f"{name}.offsets"] = np.cumsum([0, *map(len, features)], dtype=np.int64)
    return result


def _key(key: str) -> str:
    return ".".join(["model", *(_translated(_WORDS, *pair) for pair in pairwise(key.split(".")))])


def _feature(match: re.Match[str]) -> str:
    part, stem, suffix = match.groups()
    return f"{part}.{_translated(_STEMS, part, stem)}{suffix}"


def _translated(names: dict[str, str], before: str, word: str) -> str:
    return names.get(f"{before}.{word}", names.get(word, word))
