"""SLIM and iALS solve one small regression for each row of a binary CSR matrix."""

import numpy as np

from warmstart.arrays import Array
from warmstart.kernels.compile import CHUNKS, index, parallel, prange, serial
from warmstart.kernels.overlaps import count_overlaps, keep_largest

TOLERANCE = 1e-3
# Conjugate gradients stop at these relative and absolute tolerances on the squared residual.
_RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE = np.float32(1e-11), np.float32(1e-30)


@parallel
def elastic_nets(
    indptr: Array, indices: Array, owner_indptr: Array, owners: Array, l1: float, l2: float, sweeps: int, count: int
) -> tuple[Array, Array]:
    """Fit each row as a non-negative sum of the others, and return its `count` largest weights with their rows.

    The loss is |error|^2 / 2 + l2 |w|^2 / 2 + l1 |w|_1. `owners` is the transposed matrix.
    """
    rows = len(indptr) - 1
    columns, values = np.zeros((rows, count), np.int32), np.zeros((rows, count), np.float32)
    for chunk in prange(CHUNKS):
        counts, touched = np.zeros(rows, np.float32), np.empty(rows + 1, np.uint32)
        residual = np.zeros(len(owner_indptr) - 1, np.float32)
        for row in range(chunk, rows, CHUNKS):
            target = indices[indptr[row] : indptr[row + 1]]
            others = count_overlaps(target, owner_indptr, owners, counts, touched)
            counts[row] = 0
            # A row that overlaps the target by l1 or less has weight zero at the optimum.
            candidates = others[counts[others] > l1]
            candidates = candidates[np.argsort(-counts[candidates], kind="mergesort")]
            counts[others] = 0
            residual[:] = 0
            residual[target] = 1
            weights = _coordinate_descent(indptr, indices, candidates, residual, l1, l2, sweeps)
            keep_largest(candidates, weights, columns[row], values[row])
    return columns, values


@serial
def _coordinate_descent(
    indptr: Array, indices: Array, candidates: Array, residual: Array, l1: float, l2: float, sweeps: int
) -> Array:
    """Run coordinate descent. Zero weights are visited only in the first sweep, and when the rest have converged."""
    weights = np.zeros(len(candidates), np.float32)
    full_sweep = True
    for _ in range(sweeps):
        moved = largest = 0.0
        for place in range(len(candidates)):
            old = weights[place]
            if not (full_sweep or old):
                continue
            feature = indices[indptr[candidates[place]] : indptr[candidates[place] + 1]]
            correlation = np.float32(0)
            for column in feature:
                correlation += residual[column]
            new = max(0.0, correlation + old * len(feature) - l1) / (len(feature) + l2)
            if new != old:
                step = np.float32(new - old)
                for column in feature:
                    residual[column] -= step
                weights[place] = new
            moved, largest = max(moved, abs(new - old)), max(largest, new)
        converged = moved <= TOLERANCE * largest
        if converged and full_sweep:
            break
        full_sweep = converged
    return weights


@parallel
def improve_ridges(
    indptr: Array, indices: Array, factors: Array, confidence: float, steps: int, solutions: Array
) -> None:
    """Move each row's solution towards that of (I + confidence F'F) x = (1 + confidence) F'1, by conjugate gradients.

    F is the factors that the row selects. With as many steps as there are columns, the solution is exact.
    """
    weight, width = np.float32(confidence), factors.shape[1]
    for chunk in prange(CHUNKS):
        residual, direction, product = np.empty((3, width), np.float32)
        for row in range(chunk, len(indptr) - 1, CHUNKS):
            chosen, solution = indices[indptr[row] : indptr[row + 1]], solutions[row]
            if not len(chosen):
                solution[:] = 0
                continue
            _times_system(factors, chosen, weight, np.float32(-1) - weight, solution, product)
            size = np.float32(0)
            for k in range(width):
                residual[k] = direction[k] = -product[k]
                size += product[k] * product[k]
            tolerance = size * _RELATIVE_TOLERANCE + _ABSOLUTE_TOLERANCE
            for _ in range(steps):
                if size <= tolerance:
                    break
                _times_system(factors, chosen, weight, np.float32(0), direction, product)
                curvature, before, size = np.float32(0), size, np.float32(0)
                for k in range(width):
                    curvature += direction[k] * product[k]
                step = before / curvature
                for k in range(width):
                    solution[k] += step * direction[k]
                    residual[k] -= step * product[k]
                    size += residual[k] * residual[k]
                beta = size / before
                for k in range(width):
                    direction[k] = residual[k] + beta * direction[k]


@serial
def _times_system(
    factors: Array, chosen: Array, weight: np.float32, offset: np.float32, vector: Array, product: Array
) -> None:
    """Set `product` = (I + weight F'F) vector + offset F'1."""
    width = len(vector)
    for k in range(width):
        product[k] = vector[k]
    # Each pass takes four rows, so that one row's sum need not wait for another's.
    last, zero = len(chosen) - 1, np.float32(0)
    for start in range(0, len(chosen), 4):
        p, q = index(chosen[start]), index(chosen[min(start + 1, last)])
        r, s = index(chosen[min(start + 2, last)]), index(chosen[min(start + 3, last)])
        a = b = c = d = zero
        for k in range(width):
            a += factors[p, k] * vector[k]
            b += factors[q, k] * vector[k]
            c += factors[r, k] * vector[k]
            d += factors[s, k] * vector[k]
        a = np.float32(weight * a + offset)
        b = np.float32(weight * b + offset) if start + 1 <= last else zero
        c = np.float32(weight * c + offset) if start + 2 <= last else zero
        d = np.float32(weight * d + offset) if start + 3 <= last else zero
        for k in range(width):
            product[k] += a * factors[p, k] + b * factors[q, k] + c * factors[r, k] + d * factors[s, k]
