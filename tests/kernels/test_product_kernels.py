import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from warmstart.kernels.products import add_pair_gradients, pair_dots, sparse_times_dense

shapes = array_shapes(min_dims=2, max_dims=2, max_side=12)


@given(arrays(bool, shapes), st.integers(1, 170), st.booleans())
def test_sparse_product_equals_the_dense_one(mask, width, one_row):
    rng = np.random.default_rng(0)
    left, right = mask * rng.random(mask.shape, np.float32), rng.random((mask.shape[1], width), np.float32)
    matrix, start = sp.csr_array(left), rng.random((1 if one_row else len(mask), width), np.float32)
    result = np.full((len(mask), width), np.nan, np.float32)
    sparse_times_dense(result, start, matrix.indptr, matrix.indices, matrix.data, right)
    np.testing.assert_allclose(result, start + left @ right, 1e-5)


@pytest.mark.parametrize("width", [1, 32, 33, 64, 163])
def test_pair_dots_and_their_gradients_equal_numpy_with_repeated_rows(width):
    rng = np.random.default_rng(0)
    left, right = rng.random((5, width), np.float32), rng.random((7, width), np.float32)
    rows, columns, upstream = rng.integers(5, size=40), rng.integers(7, size=(40, 3)), rng.random((40, 3), np.float32)
    weights = np.zeros((5, 7))
    np.add.at(weights, (rows[:, None], columns), upstream)
    np.testing.assert_allclose(pair_dots(left, right, rows, columns), (left @ right.T)[rows[:, None], columns], 1e-5)
    left_gradient, right_gradient = np.zeros_like(left), np.zeros_like(right)
    add_pair_gradients(left_gradient, right_gradient, left, right, rows, columns, upstream)
    np.testing.assert_allclose(left_gradient, weights @ right, 1e-5)
    np.testing.assert_allclose(right_gradient, weights.T @ left, 1e-5)
