"""What kind of people have an item, how close they are to the query, and how far its friends share its taste."""

import numpy as np

from warmstart.arrays import Array
from warmstart.kernels.user_knn import FIRST_BUCKET, IS_FRIEND, ITEM_COSINE, TIE_COSINE
from warmstart.models.ranker.candidates.user_knn import NeighbourScores
from warmstart.models.ranker.index.audiences import OF_HISTORY, TRAITS
from warmstart.models.ranker.scaling import Features
from warmstart.models.ranker.vectors import EPSILON
from warmstart.online.support import MIN_COOCCURRENCE

_NAMES = [f"base.audience_{name}" for name in TRAITS]
_HISTORY_NAMES = [f"base.history_audience_{name}" for name in TRAITS[:OF_HISTORY]]


def audience_features(knn: NeighbourScores, items: Array, holders: Array, walked: Array) -> Features:
    """`walked` has the channels of the neighbourhood's `common_items`, as means over each item's users."""
    index, found = knn.index, knn.neighbourhood
    # An item that only this person has would describe them, which no episode of a hidden user does.
    history = found.history.items[index.popularity.take(found.history.items) > 1]
    count, links = max(1, len(history)), np.sort(walked[FIRST_BUCKET:].T).T * np.sqrt(holders)
    own = index.audiences.take(history, axis=0, mode="clip").sum(axis=0) / count
    is_friend, cosines, tied = found.traits[IS_FRIEND], found.traits[ITEM_COSINE], found.traits[TIE_COSINE]
    # Naming an item that one other person has must change nothing.
    others = index.popularity.take(knn.query.withheld.items) - (knn.query.user >= 0)
    return {
        **dict(zip(_NAMES, index.audiences.take(items, axis=0, mode="clip").T, strict=True)),
        **dict(zip(_HISTORY_NAMES, own, strict=False)),
        "base.random_walk": walked[5] * holders / count,
        "base.users_cosine": walked[6] / count**0.5,
        "base.users_cosine_sq": walked[7] / count**0.5,
        "base.strongest_link": links[-1],
        "base.second_link": links[-2],
        "base.links": (links > 0).sum(axis=0),
        "base.links_sq": np.square(links).sum(axis=0),
        "base.query_withheld": np.count_nonzero(others >= MIN_COOCCURRENCE),
        "base.friend_cosine": is_friend @ cosines / max(1, len(found.friends)),
        "base.max_friend_cosine": (is_friend * cosines).max(initial=0),
        "base.circle_cosine": tied @ cosines / (tied.sum() + EPSILON),
        "base.max_tie_cosine": tied.max(initial=0),
        "base.friends_history_cosine": found.vectors[0] @ found.vectors[1],
        "base.ties_history_cosine": found.joint_vectors[0] @ found.joint_vectors[1],
    }
