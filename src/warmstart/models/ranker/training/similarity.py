from collections.abc import Iterable

import numpy as np

from warmstart.arrays import Array
from warmstart.models.ranker.candidates.neighbours import MAX_USER_ITEMS, find_neighbours
from warmstart.models.ranker.candidates.similarity import MAX_LOG, NeighbourSimilarityModel, prior_log_similarity
from warmstart.models.ranker.config import RankerConfig
from warmstart.models.ranker.index.feature_index import FeatureIndex
from warmstart.models.ranker.mlp import Minibatch, NumpyMLP
from warmstart.models.ranker.scaling import FeatureScaler, feature_matrix
from warmstart.models.ranker.sparse import EPSILON, SparseAccumulator, column_stack
from warmstart.models.ranker.training.episodes import Episode

WIDTHS, BATCH, LEARNING_RATE = (32, 16, 2), 1024, 0.01
SAMPLED_NEIGHBOURS, FRIEND_OVERSAMPLING = 70, 5


def train_similarity(
    index: FeatureIndex, episodes: Iterable[Episode], config: RankerConfig, rng: np.random.Generator
) -> NeighbourSimilarityModel:
    """Fit a Poisson regression on the cosine between a neighbour's items and the episode's relevant items."""
    names, matrices, priors, cosines = list[str](), [], [], []
    for episode in episodes:
        found = find_neighbours(index, episode.query, config.neighbours)
        names = names or [name for name in found.features if config.has(name.partition(".")[0])]
        keys = rng.exponential(size=len(found.users)) / (1 + FRIEND_OVERSAMPLING * found.features["base.is_friend"])
        if len(sampled := np.argsort(keys)[:SAMPLED_NEIGHBOURS]):
            matrices.append(feature_matrix(found.features, names, len(keys))[:, sampled])
            priors.append(prior_log_similarity(found.features)[sampled])
            cosines.append(_target_cosines(index, found.users[sampled], episode.relevant))
    if not matrices:
        return NeighbourSimilarityModel()
    scaler = FeatureScaler.fit(names, values := np.hstack(matrices))
    inputs, prior = np.ascontiguousarray(scaler.transform(values).T), np.concatenate(priors)[:, None]
    targets = np.hstack(cosines).T
    targets *= np.exp(prior).mean() / (targets.mean(axis=0) + EPSILON)

    def sample() -> Minibatch:
        rows = rng.integers(len(inputs), size=BATCH)
        return inputs[rows], lambda outputs: np.exp(np.minimum(outputs + prior[rows], MAX_LOG)) - targets[rows]

    network, steps = NumpyMLP.initialised((len(names), *WIDTHS), rng), config.epochs * -(-len(inputs) // BATCH)
    return NeighbourSimilarityModel(scaler, network.train(sample, steps, LEARNING_RATE))


def _target_cosines(index: FeatureIndex, users: Array, relevant: Array) -> Array:
    """Return two rows. Every item counts as one in the first, and as 1 / sqrt(popularity + 1) in the second."""
    idf = index.items.inv_sqrt_popularity[relevant]
    weights = column_stack(len(relevant), (1, idf / idf.mean()))
    vectors = SparseAccumulator.of(relevant, weights, len(index.items.popularity))
    shares = index.items.user_items.gather_means(users, vectors, MAX_USER_ITEMS)
    return np.asarray(shares * np.sqrt(index.users.activity[users] / len(relevant)))
