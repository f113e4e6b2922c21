"""Encode queries and items with a trained network."""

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

# A query's first hop has at most this many items and this many friends, which bounds its cost.
MAX_NEIGHBOURS = 50
# A small tree has high variance, so a node with few neighbours averages several, with this many branches in all.
BRANCHES = 24


@dataclass(frozen=True, eq=False)
class Inference:
    graph: NodeGraph
    network: PTGNNNetwork
    seed: int

    def users(self, queries: QueryBatch) -> Array:
        """Encode one query at a time, since batched products round differently and a row must not depend on others."""
        vectors = []
        for query in range(len(queries)):
            rng = queries.rng(query, self.seed)
            vectors.append(self._averaged(queries.users[[query]], False, [self._first_hop(queries, query, rng)], rng))
        return np.vstack(vectors)

    def users_batched(self, queries: QueryBatch) -> Array:
        """Encode the queries together, for validation, where rounding does not matter."""
        rng = np.random.default_rng(self.seed)
        first_hops = [self._first_hop(queries, query, rng) for query in range(len(queries))]
        return self._averaged(queries.users, False, first_hops, rng)

    def trained_items(self) -> Array:
        rng = np.random.default_rng(self.seed)
        nodes = np.arange(self.graph.first_item, len(self.network.table))
        users = self.graph.interactions.draw(nodes, self.graph.item_users, rng)
        return self._encode_many(Targets(nodes, np.ones(len(nodes), bool), users), rng)

    def new_items(self, item_users: Sparse) -> Array:
        """Encode each item from its own users, independently of the other items."""
        vectors = []
        for item in range(item_users.shape[0]):
            users = row(item_users, item)
            rng = np.random.default_rng([self.seed, zlib.crc32(users.astype("<i8").tobytes())])
            shown = _subsample(users, users, rng, self.graph.item_users)
            vectors.append(self._averaged(np.array([NO_NODE]), True, [shown], rng))
        return np.vstack(vectors)

    def _first_hop(self, queries: QueryBatch, query: int, rng: np.random.Generator) -> Array:
        items = _subsample(row(queries.history, query), row(queries.new_history, query), rng)
        friends = _subsample(row(queries.friends, query), row(queries.new_friends, query), rng)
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


def _subsample(neighbours: Array, preferred: Array, rng: np.random.Generator, most: int = MAX_NEIGHBOURS) -> Array:
    """Keep at most so many, and prefer those that the query names to those that are stored."""
    if len(neighbours) <= most:
        return neighbours
    order: Array = np.argsort(rng.random(len(neighbours)) - np.isin(neighbours, preferred))
    return neighbours[order[:most]]
