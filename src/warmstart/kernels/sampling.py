"""Drawing what a row lacks."""

import numpy as np

from warmstart.arrays import Array
from warmstart.kernels.compile import parallel, prange


@parallel
def absent_columns(indptr: Array, indices: Array, width: int, rows: Array, uniform: Array) -> Array:
    """Turn each number in [0, 1) into a column that its sorted CSR row lacks, uniformly; -1 for a full row.

    Nothing is rejected and redrawn, so a nearly full row costs no more than another.
    """
    result = np.empty(uniform.shape, np.int64)
    for case in prange(len(rows)):
        present = indices[indptr[rows[case]] : indptr[rows[case] + 1]]
        absent = width - len(present)
        for slot in range(uniform.shape[1]):
            rank = int(uniform[case, slot] * absent)
            # present[i] - i columns are absent before present[i]; count the present ones before the one we want.
            low, high = 0, len(present)
            while low < high:
                middle = (low + high) // 2
                if present[middle] - middle <= rank:
                    low = middle + 1
                else:
                    high = middle
            result[case, slot] = rank + low if absent else -1
    return result
