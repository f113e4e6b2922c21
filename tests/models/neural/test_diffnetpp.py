import pytest
import torch
from helpers import dataset
from networks import (
    assert_same_with_gradients,
    attend,
    dense,
    network,
)


def test_diffnetpp_mixes_friends_and_items_and_gives_an_empty_branch_no_weight(data):
    net, rows, friends = network("diffnetpp", data, layers=2), dense(data.interactions), dense(data.friends)
    users, items = [net.users], [net.items]
    for layer in net.layers:
        p, q = users[-1], items[-1]
        branches = attend(layer.influence, friends, p, p), attend(layer.interest, rows, p, q)
        present = torch.block_diag(*torch.ones(len(p), 1, 2)) * torch.stack([friends.any(1), rows.any(1)], 1).flatten()
        users.append(p + attend(layer.mix, present, p, torch.stack(branches, 1).flatten(0, 1)))
        items.append(q + attend(layer.item_interest, rows.T, q, p))
    assert_same_with_gradients(torch.cat(net.encode()), torch.cat([torch.cat(users, 1), torch.cat(items, 1)]), net)


@pytest.mark.parametrize("layers", [1, 2])
def test_diffnetpp_reaches_a_friends_friend_in_two_layers(layers):
    net = network("diffnetpp", dataset({"a": "x", "b": "y", "c": "z"}, {"b": "ac"}), layers=layers)
    (gradient,) = torch.autograd.grad(net.encode()[0][0].sum(), net.users)
    assert bool(gradient[2].any()) == (layers == 2)
