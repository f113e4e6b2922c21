import numpy as np
import pytest
import torch

from warmstart.training.attention import self_attention


@pytest.mark.parametrize("width", [1, 3, 4, 16])
def test_self_attention_and_its_gradient_are_torchs(width):
    rng, present = np.random.default_rng(0), torch.arange(5) < torch.tensor([[1], [5], [3]])
    projected = torch.tensor(3 * rng.normal(size=(15, 3 * 2 * width)), dtype=torch.float32, requires_grad=True)
    query, key, value = projected.view(3, 5, 3, 2, width).permute(2, 0, 3, 1, 4)
    wanted = torch.nn.functional.scaled_dot_product_attention(query, key, value, present[:, None, None])
    results = self_attention(projected, present, 2), wanted.transpose(1, 2).reshape(15, -1) * present.view(-1, 1)
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)
    probe = torch.tensor(rng.normal(size=results[0].shape))
    gradients = [torch.autograd.grad((each * probe).sum(), projected) for each in results]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)
