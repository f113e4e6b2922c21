"""The cold scorer is trained by a sampled softmax loss, with a penalty that makes its odds average one."""

from typing import NamedTuple

import numpy as np

from warmstart.arrays import Array, ranges, without
from warmstart.models.ranker.candidates.user_knn import NeighbourScores
from warmstart.models.ranker.cold_scorer import BEHAVIOUR, ColdScorer, cold_features, cold_prior
from warmstart.models.ranker.config import RankerConfig
from warmstart.models.ranker.features.all_parts import behaviour_features
from warmstart.models.ranker.features.content import QueryContent
from warmstart.models.ranker.mlp import Minibatch, NumpyMLP
from warmstart.models.ranker.scaling import FeatureScaler, feature_matrix
from warmstart.models.ranker.training.episodes import MIN_USERS, EpisodeSource
from warmstart.models.ranker.training.moments import Moments
from warmstart.models.ranker.training.new_items import NewItemEpisode, debut_episodes, hidden_item_episodes
from warmstart.models.ranker.vectors import top_k
from warmstart.online.support import MIN_COOCCURRENCE, MIN_SUPPORT_FRIENDS

EPISODE_SHARE = 0.07
"""Each of two sets of hidden items, and the debuts, have this share of the main scorer's number of episodes."""
DEBUTS = "debuts"
HARD_NEGATIVES, RANDOM_NEGATIVES = 20, 40
WIDTH, USER_UNITS, NETWORKS = 32, 8, 3
BATCH, EPOCHS, LEARNING_RATE, NORMALISATION = 64, 8, 0.01, 0.2


class _Rows(NamedTuple):
    names: list[str]
    inputs: Array
    offsets: Array
    """Each is the prior, plus the log of the share of the pool that the row stands for."""
    targets: Array
    is_real: bool
    new_share: float
    pool: int


def episode_sets(source: EpisodeSource) -> list[str]:
    return ["hidden items 0", "hidden items 1"] + [DEBUTS] * isinstance(source, Moments)


def cold_rows(source: EpisodeSource, config: RankerConfig, name: str, rng: np.random.Generator) -> list[_Rows]:
    episodes = debut_episodes if name == DEBUTS else hidden_item_episodes
    return [_rows(each, config, rng) for each in episodes(source, int(EPISODE_SHARE * source.preset.episodes), rng)]


def train_cold_scorer(rows: list[_Rows], rng: np.random.Generator) -> ColdScorer:
    if len(rows) < MIN_USERS:
        return ColdScorer()
    real = [each for each in rows if each.is_real]
    inputs = np.hstack([each.inputs for each in rows])
    # A few real debuts teach less than they mislead, so then queries are answered as the simulated ones were.
    if len(real) < MIN_USERS:
        inputs[rows[0].names.index("base.is_simulated")], real = 1, rows
    scaler = FeatureScaler.fit(rows[0].names, inputs)
    inputs = np.ascontiguousarray(scaler.transform(inputs).T)
    offsets, targets = np.concatenate([each.offsets for each in rows]), np.concatenate([each.targets for each in rows])
    sizes = np.array([len(each.offsets) for each in rows])
    starts = sizes.cumsum() - sizes

    def batch(drawn: Array) -> Minibatch:
        chosen, owners = ranges(starts[drawn], sizes[drawn]), np.repeat(np.arange(len(drawn)), sizes[drawn])
        return inputs[chosen], lambda outputs: _gradient(outputs[:, 0] + offsets[chosen], targets[chosen], owners)

    steps = EPOCHS * -(-len(sizes) // BATCH)
    # Content and users feed separate units, so that an item's first users add to what its content says.
    of_users = np.array([name in (*BEHAVIOUR, "base.users") for name in rows[0].names])
    of_query = np.array([".query_" in name or name == "base.is_simulated" for name in rows[0].names])
    links = (of_users[:, None] == (np.arange(WIDTH) < USER_UNITS)) | of_query[:, None]
    networks = [
        NumpyMLP.initialised((inputs.shape[1], WIDTH, 1), rng).train(
            batch, rng.integers(len(sizes), size=(steps, BATCH)), LEARNING_RATE, links
        )
        for _ in range(NETWORKS)
    ]
    share, pool = np.mean([(each.new_share, each.pool) for each in real], axis=0)
    return ColdScorer(scaler, NumpyMLP.ensemble(networks), np.array([share]), int(pool))


def _gradient(scores: Array, targets: Array, episodes: Array) -> Array:
    odds = np.exp(scores.astype(np.float64).clip(-60, 60))
    totals, weights = np.bincount(episodes, odds)[episodes], np.bincount(episodes, targets)[episodes]
    gradients: Array = weights * odds / totals * (1 + NORMALISATION * np.log(totals)) - targets
    return gradients[:, None]


def _rows(episode: NewItemEpisode, config: RankerConfig, rng: np.random.Generator) -> _Rows:
    index, query, pool, relevant, share = episode
    content = QueryContent(knn := NeighbourScores(index, query, config.neighbours))
    others = rng.permutation(without(pool, relevant))
    hard = top_k(content.quick_scores(others), HARD_NEGATIVES)
    rest = np.delete(others, hard)
    items = np.concatenate([relevant, others[hard], rest[:RANDOM_NEGATIVES]]).astype(np.int32)
    shares, targets = np.full(len(items), 1 / len(pool)), np.zeros(len(items), np.float32)
    shares[len(relevant) + len(hard) :] *= len(rest) / max(1, len(rest[:RANDOM_NEGATIVES]))
    targets[: len(relevant)] = len(relevant) ** -0.5
    # The privacy limits hide the same items' users when the model is served.
    is_blind = index.popularity[items] < (MIN_SUPPORT_FRIENDS if len(query.friends) else MIN_COOCCURRENCE)
    order, known = np.argsort(is_blind, kind="stable"), items[~is_blind]
    behaviour = behaviour_features(knn, known, index.plain.items(known)) if len(known) else {}
    features = cold_features(content, items[order], behaviour, np.arange(len(known)))
    offsets = cold_prior(features) + np.log(shares[order])
    inputs = feature_matrix(features, features, len(items))
    return _Rows(list(features), inputs, offsets, targets[order], not query.is_simulated, share, len(pool))
