from dataclasses import replace

import torch
from networks import (
    all_pairs,
    assert_same_with_gradients,
    dense,
    joint_graph,
    mean_of_powers,
    network,
    symmetric,
)
from torch.nn.functional import normalize

from warmstart.arrays import binary


def test_scdsr_without_friendships_is_lightgcn(data):
    alone, options = replace(data, friends=binary(0 * data.friends)), {"l2": 0.01, "layers": 2}
    torch.testing.assert_close(*(network(name, alone, **options)(all_pairs(data)) for name in ("scdsr", "lightgcn")))


def test_scdsr_spreads_over_both_graphs_and_ties_the_views_of_bridge_users(data):
    plain, net = (network("scdsr", data, layers=3, ssl_weight=ssl, temperature=0.3) for ssl in (0, 0.5))
    assert_same_with_gradients(
        torch.cat(net.encode()), mean_of_powers(joint_graph(data, True), net.nodes(), range(4)), net
    )
    bridges = list(map(data.users.find, "abcde"))
    one = normalize(mean_of_powers(joint_graph(data), net.nodes(), range(1, 4))[bridges])
    other = normalize(mean_of_powers(symmetric(dense(data.friends)), net.users, range(1, 4))[bridges])
    batch = all_pairs(data)
    torch.testing.assert_close(net(batch) - plain(batch), -0.5 * (one @ other.T / 0.3).log_softmax(1).diagonal().mean())
