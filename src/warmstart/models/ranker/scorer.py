"""The order of the candidates: an untrained score, corrected by a network and then by LambdaMART's trees."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from warmstart.arrays import Array
from warmstart.models.ranker.config import RankerConfig
from warmstart.models.ranker.features import untrained_score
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

    @classmethod
    def untrained(cls) -> Self:
        return cls(Scaling.empty(), Network([]), Forest.blank())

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
        scorer = cls(scaling, network, Forest.blank())
        if not config.has("trees"):
            return scorer
        rate = TREE_RATE if config.has("network") else LONE_TREE_RATE
        kept = np.repeat(rng.random(len(training.sizes)) < MOST_TREE_ROWS / training.shortlisted.sum(), training.sizes)
        contenders = scorer._contenders(validation, CONTENDERS if config.has("network") else len(validation.chosen))
        parts = scorer._for_trees(training, kept & training.shortlisted), scorer._for_trees(validation, contenders)
        del training
        return cls(scaling, network, grow(*parts, config.trees, rate, int(rng.integers(2**31))))

    def __call__(self, features: Features, count: int) -> Array:
        scores: Array = untrained_score(features) + self._correction(self.scaling.read(features, count))
        return scores

    def score_rows(self, lists: Lists, rows: Array) -> Array:
        blocks = (lists.inputs[block].T for block in np.array_split(rows, len(rows) // BLOCK + 1))
        corrections = [self._correction(np.ascontiguousarray(block, np.float32)) for block in blocks]
        scores: Array = lists.untrained[rows] + np.concatenate(corrections)
        return scores

    def _correction(self, inputs: Array) -> Array:
        correction: Array = self.network(inputs)[0] + self.forest(inputs)
        return correction

    def _contenders(self, lists: Lists, count: int) -> Array:
        """A mask of each episode's best rows."""
        rows = np.arange(len(lists.chosen))
        places = np.empty_like(rows)
        places[np.lexsort((-self.score_rows(lists, rows), lists.episodes))] = rows - lists.starts[lists.episodes]
        return places < count

    def _for_trees(self, lists: Lists, mask: Array) -> dict[str, Array]:
        rows = np.flatnonzero(mask)
        return {
            "inputs": lists.inputs[rows],
            "label": lists.chosen[rows].astype(np.float32),
            "group": np.unique(lists.episodes[rows], return_counts=True)[1],
            "init_score": self.score_rows(lists, rows),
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
