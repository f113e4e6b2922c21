"""PT-GNN's tests use a synthetic graph of four planted clusters, whose ground truth is known."""

from functools import cache

import numpy as np
import torch
from helpers import dataset

from warmstart.arrays import from_pairs
from warmstart.evaluation.intrinsic.split import split_nodes
from warmstart.models.neural.ptgnn.config import PTGNNConfig
from warmstart.models.neural.ptgnn.graph import NodeGraph, Targets
from warmstart.models.neural.ptgnn.network import PTGNNNetwork
from warmstart.models.neural.ptgnn.trees import SampledTrees

USERS, ITEMS, CLUSTERS, DIM = 320, 320, 4, 8
NODES = {"users": np.arange(USERS), "items": USERS + np.arange(ITEMS)}


@cache
def clusters():
    """Return the data, the ground truth, and inputs that are noisy and on other axes for users than for items."""
    rng = np.random.default_rng(0)
    cluster = np.arange(USERS + ITEMS) % CLUSTERS
    chances = np.where(cluster[:USERS, None] == cluster[USERS:], 0.25, 0.02)
    pairs = from_pairs(*np.nonzero(rng.random(chances.shape) < chances), chances.shape)
    data = dataset({f"u{user:03}": [f"i{item:03}" for item in pairs[[user]].indices] for user in range(USERS)})
    centres = rng.normal(size=(2, CLUSTERS, DIM))[(np.arange(USERS + ITEMS) >= USERS).astype(int), cluster]
    truth, inputs = (0.3 * (centres + noise * rng.normal(size=centres.shape)) for noise in (0.2, 0.7))
    return data, truth.astype(np.float32), inputs.astype(np.float32)


def reconstruction_split(kind="users", shots=3):
    data, truth, inputs = clusters()
    return split_nodes(data, truth, NODES[kind], shots, 0, lambda cut: inputs)


def config(**options):
    return PTGNNConfig.parse(
        {"dim": DIM, "layers": 3, "epochs": 3, "patience": 0, "pretrain_learning_rate": 0.02} | options
    )


def perturbed(module, seed=0):
    """Parts start as identities and zeros, behind which a fault could hide."""
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for weights in module.parameters():
            weights += 0.3 * torch.randn(weights.shape, generator=generator)
    return module


def network(**options):
    return perturbed(PTGNNNetwork(config(**options), clusters()[2], np.random.default_rng(0)))


def trees(nodes, data=None, shots=3, seed=0, **options):
    graph, rng = NodeGraph(data or clusters()[0], config(**options)), np.random.default_rng(seed)
    nodes = np.asarray(nodes)
    return graph.sample_trees(
        Targets(nodes, nodes >= graph.first_item, graph.interactions.draw(nodes, shots, rng)), rng
    )


def regular_forest(*hops):
    """Build trees from one array of nodes per hop below the roots, each of shape (parents, children of each)."""
    ends = np.cumsum([len(hops[0]), *(hop.size for hop in hops)])
    starts = [0, *ends[:-2]]
    parents = [np.arange(len(hops[0]))]
    parents += [start + np.repeat(np.arange(len(hop)), hop.shape[1]) for start, hop in zip(starts, hops, strict=True)]
    nodes = np.concatenate([np.full(len(hops[0]), -1), *(hop.ravel() for hop in hops)])
    is_item = np.searchsorted(ends, np.arange(ends[-1]), side="right") % 2 == 1
    return SampledTrees(
        nodes, is_item, np.concatenate(parents), np.zeros_like(nodes), np.ones(len(nodes), np.float32), ends
    )
