import pytest
import torch
from networks import all_pairs, assert_same_with_gradients, network


@pytest.mark.parametrize("loss", ["bce", "bpr"])
def test_the_user_and_global_biases_count_under_bce_and_move_no_list(data, loss):
    net, batch = network("mf", data, loss=loss, optimiser="adam"), all_pairs(data)
    for bias in (net.bias, net.user_bias, net.global_bias):
        bias.data = torch.arange(1.0, len(bias) + 1)[:, None]
    users, items = net.encode()
    served = users @ items.T
    torch.testing.assert_close(served, net.users @ net.items.T + net.bias.T)
    trained = served + (net.user_bias + net.global_bias) * (loss == "bce")
    assert_same_with_gradients(net.scores(batch), trained[batch.users].gather(1, batch.items), net)
