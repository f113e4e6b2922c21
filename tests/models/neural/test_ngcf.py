import numpy as np
import pytest
import torch
from networks import (
    all_pairs,
    assert_same_with_gradients,
    joint_graph,
    network,
)
from torch.nn.functional import leaky_relu, normalize

from warmstart.training.layers import Dropout


def test_ngcf_joins_layers_that_have_weights_and_a_product_term(data):
    net, graph = network("ngcf", data), joint_graph(data)
    layers = [net.nodes()]
    for first, second in zip(net.sum_weights, net.product_weights, strict=True):
        last = layers[-1]
        message = first((graph + torch.eye(len(graph))) @ last) + second((graph @ last) * last)
        layers.append(normalize(leaky_relu(message, 0.2)))
    assert_same_with_gradients(torch.cat(net.encode()), torch.cat(layers, 1), net)
    (users, items), batch = net.encode(), all_pairs(data)
    assert users.shape[1] == 4 * 4
    torch.testing.assert_close(net.scores(batch), (users @ items.T)[batch.users[:, None], batch.items])
    assert not torch.equal(net.encode()[0], net.train().encode()[0])


def test_dropout_zeroes_its_share_and_keeps_the_mean():
    dropped = Dropout(0.3, np.random.default_rng(0))(torch.ones(100_000))
    assert ((dropped == 0).float().mean(), dropped.mean()) == pytest.approx((0.3, 1), abs=0.01)
