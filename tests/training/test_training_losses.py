import numpy as np
import pytest
import torch

from warmstart.training.factors import Factors
from warmstart.training.losses import squared_rows
from warmstart.training.sampling import PairBatch


@pytest.mark.parametrize("loss", ["bce", "bpr"])
def test_losses_and_gradients_equal_their_plain_torch_forms(loss):
    rng = np.random.default_rng(0)
    network = Factors(rng.normal(size=(3, 4)), rng.normal(size=(5, 4)), loss, 0.1)
    batch = PairBatch(
        torch.tensor([0, 0, 2]), torch.tensor([[0, 1, 1], [4, 2, 3], [1, 0, 0]]), torch.tensor([[1.0], [1], [0]])
    )
    users, items = network.users[batch.users], network.items[batch.items]
    chances = (users[:, None] * items).sum(2).sigmoid()
    if loss == "bce":
        wanted = -(chances[:, 0].log().sum() + (1 - chances[:2, 1:]).log().sum()) / 3
    else:
        wanted = -(chances.logit()[:2, :1] - chances.logit()[:2, 1:]).sigmoid().log().sum() / 6
    wanted = wanted + 0.1 * (users.square().sum(1).mean() + items.square().sum(2).mean())
    actual = network(batch)
    torch.testing.assert_close(actual, wanted)
    tables = list(network.parameters())
    torch.testing.assert_close(torch.autograd.grad(actual, tables), torch.autograd.grad(wanted, tables))


def test_the_l2_of_a_batch_has_the_value_and_gradient_of_its_gathered_rows():
    table, rows = torch.arange(12.0).view(4, 3).requires_grad_(), torch.tensor([[0, 2], [2, 3]])
    ours, plain = 0.5 * squared_rows(table, rows), 0.5 * table[rows].square().sum()
    assert ours.item() == pytest.approx(plain.item())
    assert torch.allclose(torch.autograd.grad(ours, table)[0], torch.autograd.grad(plain, table)[0])
