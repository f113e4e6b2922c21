import numpy as np
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from warmstart.models.ranker.sparse import OrderedCSR

from warmstart.arrays import binary


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12)), st.integers(1, 13))
def test_a_capped_product_equals_the_product_with_each_rows_first_entries(mask, cap):
    rng, matrix = np.random.default_rng(0), binary(sp.csr_array(mask))
    priority, values = rng.permutation(mask.shape[1]), rng.random(mask.shape, np.float32)
    graph = OrderedCSR.of(matrix, priority, values[mask])
    order = np.argsort(priority)
    kept = mask & (mask[:, order].cumsum(axis=1) <= cap)[:, priority]
    rows, weights = rng.integers(len(mask), size=5, dtype=np.int32), rng.random((5, 3), np.float32)
    expected = np.vstack([weights[:, :2].T @ kept[rows], weights[:, 2] @ (kept * values)[rows]])

    sums = graph.scatter_add(rows, weights, cap, valued=1)
    assert sorted(sums.columns) == np.flatnonzero(kept[rows].any(axis=0)).tolist()
    np.testing.assert_allclose(sums.at(np.arange(mask.shape[1])), expected, 1e-5)
    means = expected @ kept.T / np.maximum(1, kept.sum(axis=1))
    np.testing.assert_allclose(graph.gather_means(np.arange(len(mask), dtype=np.int32), sums, cap), means, 1e-5)
