import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from warmstart.online.live.adjacency import Adjacency, Decay, Entries


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12)), st.integers(1, 13))
def test_a_capped_product_equals_the_product_with_each_rows_latest_entries(mask, cap):
    rng = np.random.default_rng(0)
    keys, values = rng.permutation(mask.shape[1]), rng.random(mask.shape, np.float32)

    def entries(which):
        rows, columns = (each.astype(np.int32) for each in which.nonzero())
        return Entries(rows, columns, keys[columns], values[which][:, None])

    start = rng.random(mask.shape) < 0.5
    graph = Adjacency(entries(start), mask.shape)
    graph.remove(*entries(start & ~mask)[:2])
    graph.insert(entries(mask & ~start))

    kept = mask & (mask[:, np.argsort(-keys)].cumsum(axis=1) <= cap)[:, mask.shape[1] - 1 - keys]
    rows, weights = rng.integers(len(mask), size=5, dtype=np.int32), rng.random((5, 3), np.float32)
    decay = Decay(np.array([6, 3]), np.array([[1, 1, 1], [1, 0.5, 1], [1, 0.25, 1]], np.float32))
    factors = np.ones(mask.shape), 0.5 ** ((keys < 6) * 1 + (keys < 3)), values
    expected = np.array([weights[:, channel] @ (kept * each)[rows] for channel, each in enumerate(factors)])

    sums = graph.scatter_add(rows, weights, cap, 1, decay)
    assert sorted(sums.columns) == np.flatnonzero(kept[rows].any(axis=0)).tolist()
    np.testing.assert_allclose(sums.at(np.arange(mask.shape[1])), expected, 1e-5)
    means = expected @ kept.T / np.maximum(1, kept.sum(axis=1))
    np.testing.assert_allclose(graph.gather_means(np.arange(len(mask), dtype=np.int32), sums, cap), means, 1e-5)
