import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from warmstart.kernels.scoring import dense_layer, project


@given(st.integers(1, 40), st.integers(1, 40))
def test_products_equal_numpy_and_a_row_does_not_depend_on_its_batch(width, units):
    rng = np.random.default_rng(0)
    inputs, weights, biases = (rng.random(shape, np.float32) for shape in ((37, width), (width, units), units))
    outputs = dense_layer(inputs, weights, biases)
    np.testing.assert_allclose(outputs, inputs @ weights + biases, 1e-5)
    assert np.array_equal(dense_layer(inputs[5:8], weights, biases), outputs[5:8])
    rows, directions = np.array([3, 3, 30], np.int32), weights.T[:, :8].copy()
    np.testing.assert_allclose(project(inputs, rows, directions), directions @ inputs[rows, :8].T, 1e-5)
