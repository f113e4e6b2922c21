"""Encoding queries and items with a trained network."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from warmstart.arrays import Array, Sparse, row
from warmstart.data.batch import QueryBatch
from warmstart.models.neural.ptgnn.graph import NodeGraph, Targets
from warmstart.models.neural.ptgnn.masking import BATCH
from warmstart.models.neural.ptgnn.network import PTGNNNetwork
from warmstart.models.neural.ptgnn.trees import NO_NODE
from warmstart.training.operators import to_numpy

# Of each kind, in a first hop. It bounds the cost of a query, and a mean of more would barely differ.
MOST_NEIGHBOURS = 50
# A small tree is mostly luck, so a node with few neighbours gets several, with this many branches among them.
BRANCHES = 24


@dataclass(frozen=True, eq=False)
class Inference:
    graph: NodeGraph
    network: PTGNNNetwork
    seed: int

    def users(self, queries: QueryBatch) -> Array:
        """One query at a time: batched products round differently, and a row must not depend on the others."""
        vectors = []
        for query in range(len(queries)):
            rng = queries.rng(query, self.seed)
            vectors.append(self._averaged(queries.users[[query]], False, [self._first_hop(queries, query, rng)], rng))
        return np.vstack(vectors)

    def users_quickly(self, queries: QueryBatch) -> Array:
        """For validation, where the last bit does not matter."""
        rng = np.random.default_rng(self.seed)
        first_hops = [self._first_hop(queries, query, rng) for query in range(len(queries))]
        return self._averaged(queries.users, False, first_hops, rng)

    def trained_items(self) -> Array:
        rng = np.random.default_rng(self.seed)
        nodes = np.arange(self.graph.first_item, len(self.network.table))
        users = self.graph.interactions.draw(nodes, MOST_NEIGHBOURS, rng)
        return self._encode_many(Targets(nodes, np.ones(len(nodes), bool), users), rng)

    def new_items(self, audiences: Sparse) -> Array:
        """From the users that each has, whatever other items come with it."""
        vectors = []
        for item in range(audiences.shape[0]):
            users = row(audiences, item)
            rng = np.random.default_rng([self.seed, zlib.crc32(users.astype("<i8").tobytes())])
            vectors.append(self._averaged(np.array([NO_NODE]), True, [_some(users, users, rng)], rng))
        return np.vstack(vectors)

    def _first_hop(self, queries: QueryBatch, query: int, rng: np.random.Generator) -> Array:
        items = _some(row(queries.history, query), row(queries.new_history, query), rng)
        friends = _some(row(queries.friends, query), row(queries.new_friends, query), rng)
        return np.concatenate([items + self.graph.first_item, queries.friend_users[friends]])

    def _averaged(self, nodes: Array, is_item: bool, first_hops: Sequence[Array], rng: np.random.Generator) -> Array:
        sizes = np.array([len(neighbours) for neighbours in first_hops])
        padded = np.full((len(nodes), sizes.max()), NO_NODE)
        padded[np.arange(sizes.max()) < sizes[:, None]] = np.concatenate(first_hops)
        counts = np.maximum(1, BRANCHES // np.maximum(sizes, 1))
        owners = np.repeat(np.arange(len(nodes)), counts)
        vectors = self._encode_many(Targets(nodes[owners], np.full(len(owners), is_item), padded[owners]), rng)
        means: Array = np.add.reduceat(vectors, counts.cumsum() - counts) / counts[:, None].astype(np.float32)
        return means

    def _encode_many(self, targets: Targets, rng: np.random.Generator) -> Array:
        parts = [slice(start, start + BATCH) for start in range(0, len(targets.nodes), BATCH)]
        nodes, is_item, neighbours, _ = targets
        return np.vstack([self._encode(Targets(nodes[part], is_item[part], neighbours[part]), rng) for part in parts])

    def _encode(self, targets: Targets, rng: np.random.Generator) -> Array:
        return to_numpy(self.network.project(self.network.predict(self.graph.sample_trees(targets, rng))))


def _some(neighbours: Array, preferred: Array, rng: np.random.Generator) -> Array:
    """What a query names comes before what is stored."""
    if len(neighbours) <= MOST_NEIGHBOURS:
        return neighbours
    some: Array = neighbours[np.argsort(rng.random(len(neighbours)) - np.isin(neighbours, preferred))[:MOST_NEIGHBOURS]]
    return some
