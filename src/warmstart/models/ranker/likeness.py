"""Learning how much of a neighbour's items the asker would turn out to share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from warmstart.arrays import Array
from warmstart.models.ranker.config import RankerConfig
from warmstart.models.ranker.neighbours import MOST_HOLDINGS, Asker, find_neighbours, untrained_likeness
from warmstart.models.ranker.network import Network, Scaling, table
from warmstart.models.ranker.replay import Episode
from warmstart.models.ranker.rows import TINY, Tally, channels
from warmstart.models.ranker.signals import Signals
from warmstart.models.ranker.stored import Stored
from warmstart.models.ranker.votes import Poll

WIDTHS, BATCH, LEARNING_RATE = (32, 16, 2), 1024, 0.01
NEIGHBOURS_DRAWN, FRIEND_ODDS = 70, 5
LARGEST_LOG = 10.0


@dataclass(frozen=True, eq=False)
class Likeness(Stored):
    scaling: Scaling
    network: Network

    @classmethod
    def untrained(cls) -> Self:
        return cls(Scaling.empty(), Network([]))

    @classmethod
    def learn(
        cls, signals: Signals, episodes: Iterable[Episode], config: RankerConfig, rng: np.random.Generator
    ) -> Self:
        """Poisson regression on the cosine between a neighbour's items and the asker's hidden ones."""
        names: list[str] = []
        tables, priors, overlaps = [], [], []
        for episode in episodes:
            found = find_neighbours(signals, episode.asker, config.neighbours)
            names = names or [name for name in found.features if config.has(name.partition(".")[0])]
            lots = rng.exponential(size=len(found.users)) / (1 + FRIEND_ODDS * found.features["base.friend"])
            if len(drawn := np.argsort(lots)[:NEIGHBOURS_DRAWN]):
                tables.append(table(found.features, names, len(lots))[:, drawn])
                priors.append(untrained_likeness(found.features)[drawn])
                overlaps.append(_overlaps(signals, found.users[drawn], episode.answers))
        if not tables:
            return cls.untrained()
        scaling = Scaling.of(names, values := np.hstack(tables))
        inputs, prior = np.ascontiguousarray(scaling.scale(values).T), np.concatenate(priors)[:, None]
        targets = np.hstack(overlaps).T
        targets *= np.exp(prior).mean() / (targets.mean(axis=0) + TINY)

        def draw() -> tuple[Array, Callable[[Array], Array]]:
            rows = rng.integers(len(inputs), size=BATCH)
            return inputs[rows], lambda outputs: np.exp(np.minimum(outputs + prior[rows], LARGEST_LOG)) - targets[rows]

        network = Network.untrained((len(names), *WIDTHS), rng)
        network.train(draw, config.epochs * -(-len(inputs) // BATCH), LEARNING_RATE)
        return cls(scaling, network)

    def poll(self, signals: Signals, asker: Asker, neighbours: int) -> Poll:
        found = find_neighbours(signals, asker, neighbours)
        logs = self.network(self.scaling.read(found.features, len(found.users))) + untrained_likeness(found.features)
        return Poll(signals, found, np.exp(logs.clip(-LARGEST_LOG, LARGEST_LOG))[[0, -1]])


def _overlaps(signals: Signals, users: Array, answers: Array) -> Array:
    """Two rows: with all items alike, and with rare ones counting for more."""
    stock = signals.stock
    rarity = stock.by_popularity[answers]
    marks = Tally.of(answers, channels(len(answers), 1, rarity / rarity.mean()), len(stock.popularity))
    shares = stock.holdings.gather(users, marks, MOST_HOLDINGS)
    cosines: Array = shares * np.sqrt(signals.people.activity[users] / len(answers))
    return cosines
