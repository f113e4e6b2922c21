"""What holds for every graph model: no label leaks into a score, and node dropout acts only in training."""

import numpy as np
import pytest
import torch
from helpers import dataset
from networks import all_pairs, joint_graph, network, start, with_large_tables

from warmstart.models.neural.sgp.network import SocialFactors
from warmstart.models.neural.sgp.similarity import similarity_factor
from warmstart.training.operators import SparseOperator

WITH_NODE_DROPOUT = ["ngcf", "lightgcn", "ultragcn", "mpsr", "graphrec"]
LONG_TAIL = dataset({"a": "tuv", "b": "tuw", "c": "tx", "d": "uyz"}, {"a": "bc", "b": "c", "c": "d"})


def graph_network(name):
    if name != "sgp":
        return network(name, LONG_TAIL, dim=16)
    fit = start(name, LONG_TAIL)
    factor = SparseOperator(similarity_factor(LONG_TAIL, "both"), fit.device)
    return with_large_tables(SocialFactors(*fit.random_vectors(4, 1), factor, fit.config, fit.rng("")))


@pytest.mark.parametrize("name", [*WITH_NODE_DROPOUT, "sgl", "diffnetpp", "mhcn", "scdsr", "sgp"])
def test_an_item_with_one_user_scores_the_same_as_a_positive_and_as_a_negative(name):
    """A model that hides the label's edge from the positive alone could tell the two apart by the empty audience."""
    batch = all_pairs(LONG_TAIL)
    batch.items[:, 1] = batch.items[:, 0]
    scores = graph_network(name).scores(batch)[LONG_TAIL.popularity[batch.items[:, 0]] == 1]
    assert len(scores[:, 0].unique()) == 5
    torch.testing.assert_close(scores[:, 1], scores[:, 0])


@pytest.mark.parametrize("name", WITH_NODE_DROPOUT)
def test_node_dropout_changes_the_loss_in_training_alone(name, data):
    options = {"dim": 16} | {"ngcf": {"dropout": 0}, "ultragcn": {"item_weight": 1}}.get(name, {})
    whole, dropped = (network(name, data, node_dropout=share, **options) for share in (0, 0.5))
    batch = all_pairs(data)
    assert whole(batch) == dropped(batch)
    assert whole.train()(batch) != dropped.train()(batch)


def test_a_dropped_node_sends_nothing_and_the_rest_make_up_for_it(data):
    net = network("lightgcn", data, layers=1, node_dropout=0.5).train()
    with torch.no_grad():
        net.users.data, net.items.data = net.split(nodes := torch.eye(len(data.users) + len(data.items)))
        draws = [2 * torch.cat(net.encode()) - nodes for _ in range(400)]
    graph = joint_graph(data)
    for sent, whole in zip(draws[0].T, graph.T, strict=True):
        assert not sent.any() or torch.allclose(sent, 2 * whole, atol=1e-6)
    np.testing.assert_allclose(torch.stack(draws).mean(dim=0), graph, atol=0.15)
