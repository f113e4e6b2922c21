import numpy as np

from warmstart.arrays import Array
from warmstart.data.batch import Request
from warmstart.kernels.scoring import project
from warmstart.models.ranker.candidates.user_knn import NeighbourScores
from warmstart.models.ranker.sparse import top_k, union

BLEND = {"similarity": 1, "similarity_sq": 1, "similarity_pow4": 0.5, "friends_similarity": 0.3, "item_cosine": 0.2}
LATENT_POOL = 2500


def generate_candidates(knn: NeighbourScores, request: Request, size: int) -> Array:
    """Join the best items by user-kNN, by latent score and by popularity. Each source proposes only eligible items."""
    eligible, popular, items = request.eligible, knn.index.popular, knn.index.items
    size += 2 * max(0, request.n - 10)
    pool = popular[:LATENT_POOL][eligible[popular[:LATENT_POOL]]]
    if len(pool) < 2 * size:
        pool = popular[eligible[popular]][: LATENT_POOL + 2 * size]
    required = request.required[items.popularity[request.required] > 0]
    if len(pool) < 2 * size:
        return union(pool, required)
    blend = np.zeros(len(knn.channels), np.float32)
    blend[[knn.channels[name] for name in BLEND]] = list(BLEND.values())
    allowed = eligible[knn.scores.columns]
    by_knn = knn.scores.columns[allowed][top_k((knn.scores.sums[1:] @ (blend / knn.max_scores))[allowed], size)]
    direction = knn.joint_vectors[-1:] + knn.joint_vectors[-2] / 2
    latent = project(items.joint_factors.vectors, pool, direction)[0] / items.inv_sqrt_popularity[pool]
    return union(by_knn, pool[top_k(latent, size // 2)], pool[: size // 6 + size - len(by_knn)], required)
