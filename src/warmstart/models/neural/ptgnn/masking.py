"""Cold start is simulated by masking all but a few neighbours of a well-observed node."""

from collections.abc import Iterator

import numpy as np

from warmstart.arrays import Array, keep_entries
from warmstart.models.neural.ptgnn.graph import NeighbourTable, NodeGraph, Targets
from warmstart.models.neural.ptgnn.trees import NO_NODE

BATCH = 128
# An epoch samples at most this many nodes, so that its cost does not grow with the data.
MAX_EPISODES = 4096


class NeighbourMasking:
    """First hops are drawn uniformly for every backbone, because a model does not choose a newcomer's first items."""

    def __init__(self, graph: NodeGraph) -> None:
        self.graph = graph
        # A neighbour that only the target has was fitted to the target alone, and would leak the ground truth.
        informative = graph.interactions.degrees[graph.bipartite.indices] > 1
        self.interactions = NeighbourTable(keep_entries(graph.bipartite, informative))
        self._friends = NeighbourTable(graph.social)

    def k_shot_targets(self, nodes: Array, rng: np.random.Generator) -> Targets:
        shots = self.graph.shots
        return self.with_friends(nodes, self.interactions.draw(nodes, shots, rng), shots, rng)

    def with_friends(self, nodes: Array, shown: Array, limit: int, rng: np.random.Generator) -> Targets:
        """Of the users with friends, a quarter show only friends, a quarter both, and half only items."""
        form = rng.integers(4, size=len(nodes))
        counts = np.where(form < 2, rng.integers(1, limit + 1, len(nodes)), 0)
        friends = first_of_each(self._friends.draw(nodes, limit, rng), counts)
        only_friends = (form == 0) & (friends[:, 0] != NO_NODE)
        neighbours = np.hstack([np.where(only_friends[:, None], NO_NODE, shown), friends])
        return Targets(nodes, nodes >= self.graph.first_item, neighbours)


def first_of_each(rows: Array, counts: Array) -> Array:
    return np.where(np.arange(rows.shape[1]) < counts[:, None], rows, NO_NODE)


def batches(nodes: Array, rng: np.random.Generator) -> Iterator[Array]:
    chosen = rng.permutation(nodes)[:MAX_EPISODES]
    return (chosen[start : start + BATCH] for start in range(0, len(chosen), BATCH))
