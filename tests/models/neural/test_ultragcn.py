import torch
from networks import (
    all_pairs,
    assert_same_with_gradients,
    dense,
    network,
)
from torch.nn.functional import softplus


def test_ultragcn_scores_with_its_raw_tables_and_puts_the_graph_in_the_loss(data):
    net = network("ultragcn", data, l2=0.1, negative_weight=3, base_weight=0.2, item_weight=0.7, neighbours=20)
    assert all(map(torch.equal, net.encode(), (net.users, net.items)))
    rows, (users, items, _) = dense(data.interactions), all_pairs(data)
    scores, degrees, gram = net.users @ net.items.T, rows.sum(1, keepdim=True), rows.T @ rows
    weights = 0.2 + (degrees + 1).sqrt() / degrees / (rows.sum(0) + 1).sqrt()
    sums = gram.sum(1, keepdim=True)
    closeness = gram * (sums + 1).sqrt() / sums / (sums.T + 1).sqrt()
    wanted = 0.05 * net.nodes().square().sum()
    for user, (item, *others) in zip(users.tolist(), items.tolist(), strict=True):
        wanted = wanted + weights[user, item] * softplus(-scores[user, item])
        wanted = wanted + 3 * (weights[user, others] * softplus(scores[user, others])).mean()
        wanted = wanted + 0.7 * closeness[item] @ softplus(-scores[user])
    assert_same_with_gradients(net(all_pairs(data)), wanted, net)
