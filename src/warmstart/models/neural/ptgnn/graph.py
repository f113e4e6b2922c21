"""Neighbourhoods are sampled from one graph of users, items and friendships."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from warmstart.arrays import Array, Sparse, binary, inverse, keep_entries, row_sizes
from warmstart.data.dataset import Dataset
from warmstart.kernels.neighbours import draw_entries
from warmstart.models.neural.ptgnn.backbones import BACKBONES
from warmstart.models.neural.ptgnn.config import PTGNNConfig
from warmstart.models.neural.ptgnn.trees import FRIENDSHIP, IMPLICIT, INTERACTION, NO_NODE, SampledTrees

# Importances are rounded to this many levels, so that their cumulative sums are exact.
WEIGHT_STEPS = 2**24


class NeighbourTable:
    """It draws neighbours from an adjacency matrix, by the `importance` of each column or else uniformly."""

    def __init__(self, matrix: Sparse, importance: Array | None = None) -> None:
        self._indptr, self._indices = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32)
        self.degrees = row_sizes(matrix)
        self._weights = np.ones(matrix.shape[1], np.int64)
        if importance is not None:
            self._weights += (importance / importance.max() * WEIGHT_STEPS).astype(np.int64)
        self._cumulative = np.concatenate([[0], np.cumsum(self._weights[self._indices])])

    def draw(self, nodes: Array, count: int, rng: np.random.Generator, *excluded: Array) -> Array:
        """Draw up to `count` distinct neighbours of each node, in the order drawn, padded with `NO_NODE`."""
        exclusions = np.column_stack([*excluded, np.full(len(nodes), NO_NODE)]).astype(np.int64)
        uniform = rng.random((len(nodes), count))
        drawn = draw_entries(self._indptr, self._indices, self._cumulative, nodes.astype(np.int64), exclusions, uniform)
        drawn[drawn >= 0] = self._indices[drawn[drawn >= 0]]
        return drawn

    def probability(self, nodes: Array, neighbours: Array) -> Array:
        """Return the probability that each neighbour is the first to be drawn for its node."""
        totals = self._cumulative[self._indptr[nodes + 1]] - self._cumulative[self._indptr[nodes]]
        probabilities: Array = self._weights[neighbours] / totals
        return probabilities


class Targets(NamedTuple):
    """These are the nodes to be encoded, with their first hops."""

    nodes: Array
    """Each is kept out of its own tree. One that the graph lacks is `NO_NODE`."""
    is_item: Array
    neighbours: Array
    """Each target has a row, padded with `NO_NODE`."""
    own_vector: Array | bool = True
    """If it is true, the `plain` variant may read the target's own vector. The other variants never do."""


class NodeGraph:
    def __init__(self, data: Dataset, config: PTGNNConfig) -> None:
        self.first_item, self.item_users = len(data.users), config.item_users
        self._config, self._backbone = config, BACKBONES[config.backbone]
        size = len(data.users) + len(data.items)
        self.bipartite = binary(sp.block_array([[None, data.interactions], [data.interactions.T, None]], format="csr"))
        # A friend without items has an untrained vector, and is left out.
        self.social = keep_entries(data.friends, data.activity[data.friends.indices] > 0)
        self.social.resize((size, size))
        whole = binary(self.bipartite + self.social)
        self._degrees = row_sizes(whole)
        scale = inverse(self._degrees)
        self.interactions = NeighbourTable(self.bipartite)
        self.neighbours = NeighbourTable(whole, scale * (whole.T @ scale) if self._backbone.by_importance else None)
        self.shots, self._fanout = (
            min(count, self._backbone.max_neighbours or count) for count in (config.shots, config.fanout)
        )

    def sample_trees(self, targets: Targets, rng: np.random.Generator, depth: int | None = None) -> SampledTrees:
        """Sample a tree for each target: its given neighbours, then `fanout` neighbours of each of those, and so on."""
        count = len(targets.nodes)
        nodes, is_item, links = targets.nodes, targets.is_item, np.full(count, INTERACTION)
        roots = np.where(targets.own_vector & (not self._config.pretrains), nodes, NO_NODE)
        hops = [(roots, is_item, np.arange(count), links, np.ones(count))]
        excluded, start = nodes, 0
        for hop in range(depth or self._config.layers):
            drawn = targets.neighbours
            if hop:
                # An implicit link already reaches two hops out, so it ends its branch.
                drawn, direct = np.full((len(nodes), self._fanout), NO_NODE), links != IMPLICIT
                drawn[direct] = self.neighbours.draw(nodes[direct], self._fanout, rng, excluded[direct])
            parents, children, links, weights = self._children(nodes, is_item, drawn, excluded, rng, sampled=hop > 0)
            hops.append((children, children >= self.first_item, parents + start, links, weights))
            start += len(nodes)
            nodes, is_item, excluded = children, hops[-1][1], excluded[parents]
        nodes, is_item, parents, links, weights = map(np.concatenate, zip(*hops, strict=True))
        ends = np.cumsum([len(hop[0]) for hop in hops])
        return SampledTrees(nodes, is_item, parents, links, weights.astype(np.float32), ends)

    def _children(
        self, nodes: Array, is_item: Array, drawn: Array, excluded: Array, rng: np.random.Generator, *, sampled: bool
    ) -> tuple[Array, ...]:
        """Return the parents, the children, the edge types and the weights of the next hop."""
        parents, slots = np.nonzero(drawn != NO_NODE)
        children = drawn[parents, slots]
        links = np.where((children >= self.first_item) == is_item[parents], FRIENDSHIP, INTERACTION)
        weights = np.ones(len(children))
        if self._backbone.normalised_sum:
            degrees = siblings = np.bincount(parents)[parents]
            if sampled:
                degrees = self._degrees[nodes[parents]]
                probabilities = np.minimum(1, siblings * self.neighbours.probability(nodes[parents], children))
                weights = np.where(siblings == self._fanout, 1 / np.where(degrees > siblings, probabilities, 1), 1)
            # Multiplying by the count that the mean divides by turns that mean into a sum.
            groups = 2 * parents + links
            weights = weights * np.bincount(groups)[groups] / np.sqrt(degrees * self._degrees[children])
        direct = parents, children, links, weights
        if not self._backbone.implicit_links:
            return direct
        shared = links == INTERACTION
        implicit = self._implicit_links(nodes, parents[shared], children[shared], excluded, rng)
        joined = [np.concatenate(pair) for pair in zip(direct, implicit, strict=True)]
        order = np.argsort(joined[0], kind="stable")
        return tuple(part[order] for part in joined)

    def _implicit_links(
        self, nodes: Array, parents: Array, shared: Array, excluded: Array, rng: np.random.Generator
    ) -> tuple[Array, ...]:
        """Draw one two-hop node through each neighbour, weighted to estimate FBNE's mean of them all by overlap."""
        children = self.interactions.draw(shared, 1, rng, excluded[parents], nodes[parents])[:, 0]
        found = children != NO_NODE
        parents, counts = parents[found], np.maximum(1, self.interactions.degrees[shared[found]] - 1)
        weights = counts * np.bincount(parents)[parents] / np.bincount(parents, counts)[parents]
        return parents, children[found], np.full(len(parents), IMPLICIT), weights
