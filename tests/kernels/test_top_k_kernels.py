import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from warmstart.kernels.overlaps import keep_largest
from warmstart.kernels.ranking import top_columns

shapes = array_shapes(min_dims=2, max_dims=2, max_side=12)


@given(arrays(np.float32, shapes, elements=st.sampled_from([-np.inf, -1, 0, 0.5, 2])), st.integers(1, 14))
def test_top_columns_equal_a_stable_sort(scores, count):
    for values, chosen in zip(scores, top_columns(scores, count), strict=True):
        wanted = [column for column in np.argsort(-values, kind="stable") if values[column] > -np.inf]
        assert list(chosen) == (wanted + [-1] * count)[:count]


@given(st.lists(st.sampled_from([0, 1e-30, 0.5, 0.5001, 1, 3e8]), max_size=30), st.integers(1, 12))
def test_keeping_the_largest_is_a_stable_sort(values, count):
    values, columns, kept = np.array(values, np.float32), np.full(count, -1, np.int32), np.zeros(count, np.float32)
    keep_largest(np.arange(len(values), dtype=np.uint32), values, columns, kept)
    assert columns[columns >= 0].tolist() == np.argsort(-values, kind="stable")[:count].tolist()
