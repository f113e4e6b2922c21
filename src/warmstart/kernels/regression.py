"""One small regression per row of a binary CSR matrix."""

import numpy as np

from warmstart.arrays import Array
from warmstart.kernels.compile import LANES, parallel, prange, serial
from warmstart.kernels.overlaps import count_overlaps, keep_largest

TOLERANCE = 1e-3


@parallel
def elastic_nets(
    indptr: Array, indices: Array, owner_indptr: Array, owners: Array, l1: float, l2: float, sweeps: int, count: int
) -> tuple[Array, Array]:
    """Fit each row as a non-negative sum of the others, and return its `count` largest weights with their rows.

    The loss is |error|^2 / 2 + l2 |w|^2 / 2 + l1 |w|_1. `owners` is the transposed matrix.
    """
    rows = len(indptr) - 1
    columns, values = np.zeros((rows, count), np.int32), np.zeros((rows, count), np.float32)
    for lane in prange(LANES):
        counts, touched = np.zeros(rows, np.float32), np.empty(rows, np.int64)
        residual = np.zeros(len(owner_indptr) - 1, np.float32)
        for row in range(lane, rows, LANES):
            target = indices[indptr[row] : indptr[row + 1]]
            others = count_overlaps(target, owner_indptr, owners, counts, touched)
            counts[row] = 0
            # A row that overlaps the target by l1 or less has weight zero at the optimum.
            candidates = others[counts[others] > l1]
            candidates = candidates[np.argsort(-counts[candidates], kind="mergesort")]
            counts[others] = 0
            residual[:] = 0
            residual[target] = 1
            weights = _descend(indptr, indices, candidates, residual, l1, l2, sweeps)
            keep_largest(candidates, weights, columns[row], values[row])
    return columns, values


@serial
def _descend(
    indptr: Array, indices: Array, candidates: Array, residual: Array, l1: float, l2: float, sweeps: int
) -> Array:
    """Coordinate descent. Weights at zero are visited only in the first sweep, and when the rest have settled."""
    weights = np.zeros(len(candidates), np.float32)
    everything = True
    for _ in range(sweeps):
        moved = largest = 0.0
        for place in range(len(candidates)):
            old = weights[place]
            if not (everything or old):
                continue
            feature = indices[indptr[candidates[place]] : indptr[candidates[place] + 1]]
            agreement = np.float32(0)
            for column in feature:
                agreement += residual[column]
            new = max(0.0, agreement + old * len(feature) - l1) / (len(feature) + l2)
            if new != old:
                step = np.float32(new - old)
                for column in feature:
                    residual[column] -= step
                weights[place] = new
            moved, largest = max(moved, abs(new - old)), max(largest, new)
        settled = moved <= TOLERANCE * largest
        if settled and everything:
            break
        everything = settled
    return weights


@parallel
def weighted_ridges(indptr: Array, indices: Array, factors: Array, gram: Array, confidence: float) -> Array:
    """Solve (gram + confidence F'F) x = (1 + confidence) F'1 for each row, where F is the factors that it selects."""
    rows, width = len(indptr) - 1, factors.shape[1]
    result = np.zeros((rows, width), np.float32)
    for lane in prange(LANES):
        system, solution = np.empty((width, width)), np.empty(width)
        for row in range(lane, rows, LANES):
            if indptr[row] == indptr[row + 1]:
                continue
            system[:], solution[:] = gram, 0
            for column in indices[indptr[row] : indptr[row + 1]]:
                factor = factors[column]
                for a in range(width):
                    solution[a] += (1 + confidence) * factor[a]
                    scaled, line = confidence * factor[a], system[a]
                    for b in range(width):
                        line[b] += scaled * factor[b]
            _solve_in_place(system, solution)
            result[row] = solution
    return result


@serial
def _solve_in_place(system: Array, vector: Array) -> None:
    """Cholesky's method. LAPACK would start threads of its own inside each of ours."""
    for a in range(len(vector)):
        line = system[a]
        for b in range(a + 1):
            other, total = system[b], line[b]
            for k in range(b):
                total -= line[k] * other[k]
            line[b] = np.sqrt(total) if a == b else total / other[b]
        total = vector[a]
        for k in range(a):
            total -= line[k] * vector[k]
        vector[a] = total / line[a]
    for a in range(len(vector) - 1, -1, -1):
        vector[a] /= system[a, a]
        for k in range(a):
            vector[k] -= system[a, k] * vector[a]
