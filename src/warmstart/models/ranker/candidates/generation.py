import numpy as np

from warmstart.arrays import Array
from warmstart.data.batch import Request
from warmstart.kernels.scoring import project
from warmstart.models.ranker.candidates.user_knn import NeighbourScores
from warmstart.models.ranker.index.feature_index import POOL, FeatureIndex
from warmstart.models.ranker.vectors import EPSILON, top_k, union
from warmstart.online.live.adjacency import SparseAccumulator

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
    own = knn.query.own.items[-2 * size :]
    required = np.append(request.required[eligible[request.required]], own[eligible[own]])
    required = required[index.popularity[required] > 0]
    rows = np.flatnonzero(eligible[(pool := index.pool).items]).astype(np.int32)
    if len(rows) < 2 * size and len(pool.items) == POOL:
        pool = index.pool_among(eligible, POOL + 2 * size)
        rows = np.arange(len(pool.items), dtype=np.int32)
    if len(leading := pool.items[rows]) < 2 * size:
        return union(leading, required)
    blend = np.array([BLEND.get(name, 0) for name in knn.channels], np.float32)
    found = [_best(knn.scores, blend / knn.max_scores, eligible, size)]
    if len(knn.neighbourhood.users):
        direction = knn.joint_vectors[-1:] + knn.joint_vectors[-2] / 2
        found.append(leading[top_k(project(pool.vectors, rows, direction)[0], size // 2)])
    if "sequence" in index.parts:
        found.append(_best(knn.transitions, 1 / (knn.transitions.sums.max(axis=0) + EPSILON), eligible, size // 2))
    if "trends" in index.parts:
        found += [items[eligible[items]][: size // 6] for items in index.memo("rising", lambda: _rising(index))]
    if "trends" in index.parts and len(knn.query.withheld.items):
        shared = np.flatnonzero(knn.shared_with_withheld[:, 0] * eligible)
        found.append(shared[top_k(knn.shared_with_withheld[shared].sum(axis=1), size // 4)])
    return union(*found, leading[: size // 6 + size - len(found[0])], required)


def _best(scores: SparseAccumulator, blend: Array, eligible: Array, count: int) -> Array:
    allowed = eligible[scores.columns]
    return np.asarray(scores.columns[allowed][top_k((scores.sums[1:] @ blend)[allowed], count)])


def _rising(index: FeatureIndex) -> list[Array]:
    items = np.flatnonzero(index.popularity).astype(np.int32)
    values = np.zeros((3, index.shape[1]), np.float32)
    values[:, items] = np.vstack([index.trend.decayed(items, (1 / 8, 1.0)), index.first_picks.decayed(items, (1.0,))])
    return [index.leading(each, RISING) for each in values]
