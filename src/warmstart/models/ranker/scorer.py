"""The order of the candidates: an untrained score, corrected by a network and then by LambdaMART's trees."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from warmstart.arrays import Array
from warmstart.models.ranker.config import RankerConfig
from warmstart.models.ranker.features import SHAPES, query_shape, untrained_score
from warmstart.models.ranker.lists import Lists
from warmstart.models.ranker.neighbours import Features
from warmstart.models.ranker.network import Network, Scaling
from warmstart.models.ranker.stored import Stored
from warmstart.models.ranker.trees import Forest, grow

WIDTHS, BATCH, LEARNING_RATE = (128, 64, 1), 64, 0.005
MOST_TREE_ROWS = 500_000
# Trees that correct a network lift nothing into a top ten from further down.
CONTENDERS = 60
# After the network the trees have only details left to learn.
TREE_RATE, LONE_TREE_RATE = 0.05, 0.1
BLOCK = 20_000


@dataclass(frozen=True, eq=False)
class Scorer(Stored):
    scaling: Scaling
    network: Network
    forest: Forest
    trusted: Array
    """By shape of query: whether the trees are used, which they are where they helped the held-out users."""

    @classmethod
    def untrained(cls) -> Self:
        return cls(Scaling.empty(), Network([]), Forest.blank(), np.zeros(SHAPES, bool))

    @classmethod
    def learn(
        cls, scaling: Scaling, folds: list[Lists], validation: Lists, config: RankerConfig, rng: np.random.Generator
    ) -> Self:
        """Empties `folds`: they are most of a fit's memory, and LightGBM needs the room."""
        training = Lists.joined(folds)
        folds.clear()
        network = Network([])
        if config.has("network"):
            network = Network.mean_of([_train(training, config.epochs, rng) for _ in range(config.effort.networks)])
        scorer = cls(scaling, network, Forest.blank(), np.ones(SHAPES, bool))
        if not config.has("trees"):
            return scorer
        rate = TREE_RATE if config.has("network") else LONE_TREE_RATE
        kept = np.repeat(rng.random(len(training.sizes)) < MOST_TREE_ROWS / training.shortlisted.sum(), training.sizes)
        rows, before = np.flatnonzero(kept & training.shortlisted), scorer.score_rows(validation)
        contenders = np.flatnonzero(validation.places(before) < (CONTENDERS if config.has("network") else np.inf))
        lesson = _for_trees(training, rows, scorer.score_rows(training, rows))
        del training
        test = _for_trees(validation, contenders, before[contenders])
        scorer = replace(scorer, forest=grow(lesson, test, config.trees, rate, int(rng.integers(2**31))))
        # Where a query says nothing, as with a useless graph, trees learn the folds' noise and spoil a popular list.
        gains = validation.ndcg(scorer.score_rows(validation)) - validation.ndcg(before)
        return replace(scorer, trusted=np.bincount(validation.shapes, gains, SHAPES) > 0)

    def __call__(self, features: Features, count: int) -> Array:
        correction = self._correction(self.scaling.read(features, count), self.trusted[query_shape(features)])
        scores: Array = untrained_score(features) + correction
        return scores

    def score_rows(self, lists: Lists, rows: Array | None = None) -> Array:
        """By default, all."""
        rows = np.arange(len(lists.chosen)) if rows is None else rows
        trusted = self.trusted[lists.shapes][lists.episodes]
        corrections = [
            self._correction(np.ascontiguousarray(lists.inputs[block].T, np.float32), trusted[block])
            for block in np.array_split(rows, len(rows) // BLOCK + 1)
        ]
        scores: Array = lists.untrained[rows] + np.concatenate(corrections)
        return scores

    def _correction(self, inputs: Array, trusted: Array) -> Array:
        correction: Array = self.network(inputs)[0] + (self.forest(inputs) * trusted if trusted.any() else 0)
        return correction


def _for_trees(lists: Lists, rows: Array, scores: Array) -> dict[str, Array]:
    return {
        "inputs": lists.inputs[rows],
        "label": lists.chosen[rows].astype(np.float32),
        "group": np.unique(lists.episodes[rows], return_counts=True)[1],
        "init_score": scores,
    }


def choice_slope(outputs: Array, offsets: Array, chosen: Array, episodes: Array, weights: Array) -> Array:
    """The gradient of a softmax loss in which each chosen row competes with its episode's rows that were not."""
    odds = np.exp((outputs[:, 0] + offsets).astype(np.float64).clip(-60, 60))
    rivals = np.bincount(episodes, odds * ~chosen)[episodes]
    pulls = chosen * weights / (rivals + odds)
    slopes: Array = np.where(chosen, -pulls * rivals, odds * np.bincount(episodes, pulls)[episodes])
    return slopes[:, None]


def _train(lists: Lists, epochs: int, rng: np.random.Generator) -> Network:
    offsets = lists.untrained + np.log(lists.counts)

    def draw() -> tuple[Array, Callable[[Array], Array]]:
        drawn = rng.integers(len(lists.sizes), size=BATCH)
        sizes = lists.sizes[drawn]
        episodes = np.repeat(np.arange(BATCH), sizes)
        rows = np.arange(len(episodes)) + (lists.starts[drawn] - np.cumsum(sizes) + sizes)[episodes]
        # Between every answer counting alike and every user counting alike.
        weights = (lists.answers[drawn] ** -0.5)[episodes]
        slope = partial(
            choice_slope, offsets=offsets[rows], chosen=lists.chosen[rows], episodes=episodes, weights=weights
        )
        return lists.inputs[rows].astype(np.float32), slope

    network = Network.untrained((lists.inputs.shape[1], *WIDTHS), rng)
    network.train(draw, epochs * -(-len(lists.sizes) // BATCH), LEARNING_RATE)
    return network
