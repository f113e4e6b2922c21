import torch
from networks import (
    all_pairs,
    assert_same_with_gradients,
    joint_graph,
    mean_of_powers,
    network,
)


def test_lightgcn_is_the_mean_of_the_graphs_powers(data):
    net = network("lightgcn", data)
    assert_same_with_gradients(torch.cat(net.encode()), mean_of_powers(joint_graph(data), net.nodes(), range(4)), net)
    isolated = data.users.find("g")
    torch.testing.assert_close(net.encode()[0][isolated], net.users[isolated] / 4)


def test_lightgcn_regularises_layer_zero(data):
    batch, net = all_pairs(data), network("lightgcn", data, l2=0.5)
    norms = net.users[batch.users].square().sum(1).mean() + net.items[batch.items].square().sum(2).mean()
    torch.testing.assert_close(net(batch) - network("lightgcn", data, l2=0)(batch), 0.5 * norms)
