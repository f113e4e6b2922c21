import numpy as np
import scipy.sparse as sp
import torch

from warmstart.training.operators import SparseOperator, _to_torch

CPU = torch.device("cpu")


def test_the_sparse_form_for_other_devices_multiplies_as_the_kernel_does():
    matrix = sp.random_array((6, 9), density=0.4, rng=0, dtype=np.float32).tocsr()
    dense = torch.arange(18.0).reshape(9, 2)
    torch.testing.assert_close(torch.sparse.mm(_to_torch(matrix, CPU), dense), SparseOperator(matrix, CPU).times(dense))


def test_a_large_table_is_propagated_in_half_precision_only_while_it_is_trained(monkeypatch):
    matrix = sp.random_array((50, 50), density=0.2, rng=0, dtype=np.float32).tocsr() / 5
    operator, dense = SparseOperator(matrix, CPU), torch.rand(50, 21, generator=torch.Generator().manual_seed(0))

    def result_and_gradient():
        result = operator.mean_of_powers(leaf := dense.clone().requires_grad_(), 3)
        return result, *torch.autograd.grad(result, leaf, dense)

    exact = result_and_gradient()
    monkeypatch.setattr("warmstart.training.operators.CACHE_BYTES", 0)
    halved = result_and_gradient()
    torch.testing.assert_close(halved, exact, rtol=0.005, atol=0)
    with torch.no_grad():
        assert torch.equal(operator.mean_of_powers(dense, 3), exact[0]) and not torch.equal(halved[0], exact[0])
