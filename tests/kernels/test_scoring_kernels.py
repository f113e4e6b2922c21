import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from warmstart.kernels.scoring import dense_layer, project, squashed
from warmstart.kernels.user_knn import top_k


@given(st.integers(1, 40), st.integers(1, 40))
def test_products_equal_numpy_and_a_row_does_not_depend_on_its_batch(width, units):
    rng = np.random.default_rng(0)
    inputs, weights, biases = (rng.normal(size=shape).astype("f") for shape in ((width, 75), (width, units), units))
    outputs = dense_layer(inputs, weights, biases, 0.0)
    np.testing.assert_allclose(outputs, (weights.T @ inputs + biases[:, None]).clip(0), atol=1e-4)
    assert np.array_equal(dense_layer(inputs[:, 5:38].copy(), weights, biases, 0.0), outputs[:, 5:38])
    rows, directions = np.array([3, 3, 30], np.int32), weights.T[:, :8].copy()
    np.testing.assert_allclose(project(inputs.T.copy(), rows, directions), directions @ inputs[:8, rows], atol=1e-4)


@given(arrays(np.float32, (2, 20), elements=st.floats(-(2.0**40), 2.0**40, width=32)))
def test_squashing_is_numpys_arcsinh_within_a_thousandth(values):
    scales, means, inverse_stds = np.array([[[0.5], [30]], [[1], [-2]], [[0.3], [1]]], np.float32)
    expected = ((np.arcsinh(values / scales) - means) * inverse_stds).clip(-6, 6)
    np.testing.assert_allclose(squashed(values, scales, means, inverse_stds, 6.0), expected, atol=1e-3)


@given(st.lists(st.sampled_from([-2.0, -0.0, 0.0, 1e-30, 0.5, 0.5001, 3.0]) | st.floats(-9, 9)), st.integers(0, 12))
def test_top_k_takes_the_highest_positive_values_and_the_first_of_equals(given_values, count):
    values = np.array(given_values, np.float32)
    best = np.argsort(-values, kind="stable")[:count]
    assert top_k(values, count).tolist() == sorted(best[values[best] > 0])
