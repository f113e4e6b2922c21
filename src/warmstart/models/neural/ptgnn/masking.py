"""Making well-observed nodes look cold."""

from collections.abc import Iterator

import numpy as np

from warmstart.arrays import Array, keep_entries
from warmstart.models.neural.ptgnn.graph import Adjacency, NodeGraph, Targets
from warmstart.models.neural.ptgnn.trees import NO_NODE

BATCH = 128
# An epoch is a sample of the nodes where there are more, so that its cost does not grow with the data.
MOST_EPISODES = 4096


class NeighbourMasking:
    """Draws first hops uniformly, whatever the backbone: a newcomer's first few neighbours are not ours to choose."""

    def __init__(self, graph: NodeGraph) -> None:
        self.graph = graph
        # A neighbour that only the target has was fitted to the target alone, and would give the answer away.
        informative = graph.interactions.degrees[graph.bipartite.indices] > 1
        self.interactions = Adjacency(keep_entries(graph.bipartite, informative))
        self._friends = Adjacency(graph.social)

    def k_shot_targets(self, nodes: Array, rng: np.random.Generator, *banned: Array) -> Targets:
        shots = self.graph.shots
        return self.with_friends(nodes, self.interactions.draw(nodes, shots, rng, *banned), shots, rng)

    def with_friends(self, nodes: Array, shown: Array, most: int, rng: np.random.Generator) -> Targets:
        """Of the users with friends, a quarter show only friends, a quarter both, and half only items."""
        form = rng.integers(4, size=len(nodes))
        counts = np.where(form < 2, rng.integers(1, most + 1, len(nodes)), 0)
        friends = first_of_each(self._friends.draw(nodes, most, rng), counts)
        only_friends = (form == 0) & (friends[:, 0] != NO_NODE)
        neighbours = np.hstack([np.where(only_friends[:, None], NO_NODE, shown), friends])
        return Targets(nodes, nodes >= self.graph.first_item, neighbours)


def first_of_each(rows: Array, counts: Array) -> Array:
    return np.where(np.arange(rows.shape[1]) < counts[:, None], rows, NO_NODE)


def batches(nodes: Array, rng: np.random.Generator) -> Iterator[Array]:
    chosen = rng.permutation(nodes)[:MOST_EPISODES]
    return (chosen[start : start + BATCH] for start in range(0, len(chosen), BATCH))
