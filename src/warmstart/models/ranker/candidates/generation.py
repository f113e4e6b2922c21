from functools import cache

import numpy as np

from warmstart.arrays import Array, union
from warmstart.data.batch import Request
from warmstart.kernels import latent
from warmstart.kernels import user_knn as kernels
from warmstart.models.ranker.candidates.user_knn import NeighbourScores, channels_of
from warmstart.models.ranker.index.feature_index import POOL, FeatureIndex
from warmstart.models.ranker.vectors import top_k
from warmstart.online.live.adjacency import padded

BLEND = {
    "base.similarity": 1,
    "base.similarity_sq": 1,
    "base.similarity_pow4": 0.5,
    "base.friends_similarity": 0.3,
    "base.item_cosine": 0.2,
    "sequence.recent_cosine": 0.7,
    "trends.similarity_2": 1,
    "trends.similarity_16": 0.7,
    "trends.friends_normalised_2": 0.5,
    "trends.recent_cosine_2": 0.7,
}
RISING = 200
"""So many items are kept of the hottest, and of newcomers' first picks."""


def list_size(request: Request, shortlist: int) -> int:
    return shortlist + 2 * max(0, request.n - 10)


def generate_candidates(knn: NeighbourScores, request: Request, size: int) -> Array:
    """Join the best items of each source. Each proposes only eligible items that somebody has."""
    eligible, index = request.eligible, knn.index
    size = list_size(request, size)
    required, pool = request.required, index.pool
    if len(required) or len(knn.query.own.items):
        required = np.append(required, knn.query.own.items[-2 * size :])
        required = required[eligible[required] & (index.popularity[required] > 0)]
    is_open = eligible.take(pool.items)
    if len(leading := pool.items[is_open]) < 2 * size and len(pool.items) == POOL:
        pool = index.pool_among(eligible, POOL + 2 * size)
        leading, is_open = pool.items, np.ones(len(pool.items), bool)
    if len(leading) < 2 * size:
        return union(leading, required)
    found = [
        kernels.best_blended(knn.scores.columns, knn.scores.sums, _blend(index.parts) / knn.max_scores, eligible, size)
    ]
    if len(knn.neighbourhood.users):
        vectors = knn.neighbourhood.joint_vectors
        (products,) = latent.products(pool.vectors, vectors[-1:] + vectors[-2] / 2)
        found.append(pool.items.take(kernels.top_k(products * pool.scales * is_open, size // 2)))
    if "sequence" in index.parts:
        columns, _, sums = knn.transitions
        found.append(kernels.best_blended(columns, sums, 1 / knn.max_transitions[None], eligible, size // 2))
    if "trends" in index.parts:
        found += [items[eligible[items]][: size // 6] for items in index.memo("rising", lambda: _rising(index))]
    if "trends" in index.parts and len(knn.query.withheld.items):
        shared = np.flatnonzero(knn.shared_with_withheld[:, 0] * eligible)
        found.append(shared[top_k(knn.shared_with_withheld[shared].sum(axis=1), size // 4)])
    return union(*found, leading[: size // 6 + size - len(found[0])], required)


@cache
def _blend(parts: frozenset[str]) -> Array:
    return padded(np.array([[BLEND.get(name, 0) for name in channels_of(parts).numbers]], np.float32))


def _rising(index: FeatureIndex) -> list[Array]:
    items = np.arange(index.shape[1], dtype=np.int32)
    values = *index.trend.decayed(items, (1 / 8, 1.0)), *index.first_picks.decayed(items, (1.0,))
    return [index.leading(each, RISING) for each in values]
