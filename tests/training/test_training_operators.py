import numpy as np
import scipy.sparse as sp
import torch

from warmstart.training.operators import SparseOperator, _to_torch

CPU = torch.device("cpu")


def test_the_sparse_form_for_other_devices_multiplies_as_the_kernel_does():
    matrix = sp.random_array((6, 9), density=0.4, rng=0, dtype=np.float32).tocsr()
    dense = torch.arange(18.0).reshape(9, 2)
    torch.testing.assert_close(torch.sparse.mm(_to_torch(matrix, CPU), dense), SparseOperator(matrix, CPU).times(dense))
