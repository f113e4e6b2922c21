"""The network is trained by a sampled softmax loss, and then LambdaMART boosts from its scores."""

from dataclasses import replace

import numpy as np

from warmstart.arrays import Array, Arrays
from warmstart.models.ranker.config import RankerConfig
from warmstart.models.ranker.mlp import Minibatch, NumpyMLP
from warmstart.models.ranker.scaling import FeatureScaler
from warmstart.models.ranker.scorer import QUERY_TYPES, CandidateScorer
from warmstart.models.ranker.training.ranking_data import RankingData, widened_rows
from warmstart.models.ranker.trees import train_lambdamart

WIDTHS, BATCH, LEARNING_RATE = (128, 64, 1), 64, 0.005
# Episodes from one log share their trends, so a deep network learns those by heart. Several shallow ones do not.
TIMED_WIDTHS, TIMED_NETWORKS = (32, 1), 3
MAX_TREE_ROWS, GRADES = 500_000, 10
# Trees that correct a network lift nothing into a top ten from below this rank, so validation stops there.
RERANK_DEPTH = 60
# After a network the trees have only details left to learn, so their learning rate is lower.
TREE_RATE, TREE_RATE_WITHOUT_NETWORK = 0.05, 0.1


def train_scorer(
    scaler: FeatureScaler, folds: list[RankingData], test: RankingData, config: RankerConfig, rng: np.random.Generator
) -> CandidateScorer:
    """This empties `folds`, since they are most of a fit's memory, and LightGBM needs the room."""
    train = RankingData.concatenate(folds)
    folds.clear()
    network, rate, depth = NumpyMLP(), TREE_RATE_WITHOUT_NETWORK, np.inf
    if config.has("network"):
        is_timed = any(name.startswith("trends.") for name in scaler.names)
        widths, count = (TIMED_WIDTHS, TIMED_NETWORKS) if is_timed else (WIDTHS, 1)
        members = [_train_network(train, widths, config.epochs, rng) for _ in range(count * config.preset.networks)]
        network = NumpyMLP.ensemble(members)
        rate, depth = TREE_RATE, RERANK_DEPTH
    scorer = CandidateScorer(scaler, network, use_trees=np.ones(QUERY_TYPES, bool))
    if not (trees := config.preset.trees):
        return scorer
    sampled = np.repeat(rng.random(len(train.sizes)) < MAX_TREE_ROWS / train.is_candidate.sum(), train.sizes)
    rows, before = np.flatnonzero(sampled & train.is_candidate), test.scores(scorer)
    top = np.flatnonzero(test.ranks(before) < depth)
    datasets = _for_lightgbm(train, rows, train.scores(scorer, rows)), _for_lightgbm(test, top, before[top])
    del train
    scorer = replace(scorer, trees=train_lambdamart(*datasets, trees, rate, int(rng.integers(2**31))))
    # Where a query says nothing, as with a useless graph, trees learn the folds' noise and spoil a popular list.
    gains = test.discounted_gains(test.scores(scorer)) - test.discounted_gains(before)
    return replace(scorer, use_trees=np.bincount(test.query_types, gains, QUERY_TYPES) > 0)


def sampled_softmax_gradient(outputs: Array, offsets: Array, labels: Array, episodes: Array, weights: Array) -> Array:
    """Differentiate a softmax loss in which each positive competes only with the negatives of its episode."""
    odds = np.exp((outputs[:, 0] + offsets).astype(np.float64).clip(-60, 60))
    negative_sums = np.bincount(episodes, odds * ~labels)[episodes]
    scales = labels * weights / (negative_sums + odds)
    gradients: Array = np.where(labels, -scales * negative_sums, odds * np.bincount(episodes, scales)[episodes])
    return gradients[:, None]


def _train_network(data: RankingData, widths: tuple[int, ...], epochs: int, rng: np.random.Generator) -> NumpyMLP:
    offsets = data.priors + np.log(data.importance_weights)

    def batch(drawn: Array) -> Minibatch:
        sizes = data.sizes[drawn]
        episodes = np.repeat(np.arange(len(drawn)), sizes)
        rows = np.arange(len(episodes)) + (data.starts[drawn] - np.cumsum(sizes) + sizes)[episodes]
        # The square root lies between weighting every positive equally and weighting every user equally.
        weights = (data.relevant_counts[drawn] ** -0.5)[episodes] * data.gains[rows]
        targets = offsets[rows], data.labels[rows], episodes, weights
        return widened_rows(data.inputs, rows), lambda outputs: sampled_softmax_gradient(outputs, *targets)

    network = NumpyMLP.initialised((data.inputs.shape[1], *widths), rng)
    steps = epochs * -(-len(data.sizes) // BATCH)
    return network.train(batch, rng.integers(len(data.sizes), size=(steps, BATCH)), LEARNING_RATE)


def _for_lightgbm(data: RankingData, rows: Array, scores: Array) -> Arrays:
    """LightGBM's labels are whole grades from zero, so with dislikes an item that was not met is above zero."""
    labels, groups = data.gains[rows], np.unique(data.episode_of_row[rows], return_counts=True)[1]
    if not np.isin(labels, (0, 1)).all():
        grades = np.ceil(GRADES * np.where(labels > 0, labels / labels.max(), labels))
        labels = grades + GRADES * (data.gains < 0).any()
    return {"inputs": widened_rows(data.inputs, rows), "label": labels, "group": groups, "init_score": scores}
