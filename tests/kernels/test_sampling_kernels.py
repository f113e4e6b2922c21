import numpy as np
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from warmstart.kernels.sampling import SCANNED, absent_columns

shapes = array_shapes(min_dims=2, max_dims=2, max_side=12)


@given(arrays(bool, shapes), st.sampled_from([1, 7, SCANNED]))
def test_absent_columns_are_drawn_evenly_and_a_full_row_ends(mask, repeats):
    mask = np.tile(mask, repeats)
    matrix = sp.csr_array(mask)
    uniform = np.tile([0, *np.linspace(0.001, 0.999, 50), np.nextafter(1, 0)], (len(mask), 1))
    drawn = absent_columns(matrix.indptr, matrix.indices.astype(np.int64), mask.shape[1], np.arange(len(mask)), uniform)
    for present, columns in zip(mask, drawn, strict=True):
        absent = np.flatnonzero(~present)
        assert (columns == (absent[(uniform[0] * len(absent)).astype(int)] if len(absent) else -1)).all()
