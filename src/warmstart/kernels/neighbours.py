"""Neighbours are sampled by weight, without replacement."""

import numpy as np

from warmstart.arrays import Array
from warmstart.kernels.compile import serial


@serial
def _insert(ordered: Array, size: int, value: int) -> None:
    while size and ordered[size - 1] > value:
        ordered[size] = ordered[size - 1]
        size -= 1
    ordered[size] = value


@serial
def draw_entries(indptr: Array, indices: Array, cumulative: Array, rows: Array, banned: Array, uniform: Array) -> Array:
    """Turn each row of `uniform` into distinct entries of a sorted CSR row, or -1 once that row is used up.

    Entry e has the weight `cumulative[e + 1] - cumulative[e]`, an integer so that the arithmetic is exact. The
    columns in a case's row of `banned` are never drawn. Nothing is rejected, so a hub costs no more than a leaf.
    """
    result = np.full(uniform.shape, -1, np.int64)
    taken = np.empty(uniform.shape[1] + banned.shape[1], np.int64)
    for case in range(len(rows)):
        start, end = indptr[rows[case]], indptr[rows[case] + 1]
        left, size = cumulative[end] - cumulative[start], 0
        for column in banned[case]:
            entry = start + np.searchsorted(indices[start:end], column)
            if entry < end and indices[entry] == column and entry not in taken[:size]:
                _insert(taken, size, entry)
                left, size = left - (cumulative[entry + 1] - cumulative[entry]), size + 1
        for slot in range(uniform.shape[1]):
            if not left:
                break
            point = cumulative[start] + int(uniform[case, slot] * left)
            for entry in taken[:size]:
                if point >= cumulative[entry]:
                    point += cumulative[entry + 1] - cumulative[entry]
            entry = result[case, slot] = start + np.searchsorted(cumulative[start:end], point, side="right") - 1
            _insert(taken, size, entry)
            left, size = left - (cumulative[entry + 1] - cumulative[entry]), size + 1
    return result
