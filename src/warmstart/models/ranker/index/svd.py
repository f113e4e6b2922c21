"""Latent factors come from a truncated SVD, which is cheap enough to be redone for every fold."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from warmstart.arrays import Array, Sparse, row_sizes
from warmstart.compute.threads import in_blocks
from warmstart.kernels.latent import sum_vectors
from warmstart.kernels.strips import LANES
from warmstart.models.ranker.stored import Stored
from warmstart.models.ranker.vectors import inverse_roots, to_bfloat16
from warmstart.online.live.adjacency import padded

BLOCK = 8192
POWER_ITERATIONS, OVERSAMPLING = 6, 16
# An eigenvalue below this share of the largest is rounding error.
EIGENVALUE_TOLERANCE = 1e-4
# This is added to a column's count, so that the leading components are not spent on rare items.
SMOOTHING = 3


def column_weights(counts: Array) -> Array:
    return inverse_roots(counts, SMOOTHING)


class Operator(NamedTuple):
    """It is a binary matrix whose columns are multiplied by `weights`, and whose rows by `scales`."""

    lists: tuple[Array, ...]
    """They are the rows' starts and sizes, and the columns."""
    weights: Array
    scales: Array

    @classmethod
    def of(cls, matrix: Sparse, weights: Array, scales: Array) -> Self:
        sizes, columns = (each.astype(np.int32, copy=False) for each in (row_sizes(matrix), matrix.indices))
        return cls((matrix.indptr.astype(np.int64), sizes, columns), weights, scales)

    def multiply(self, vectors: Array, result: Array, adds: bool = False, rows: Array | None = None) -> None:
        """Set these rows of `result` to the product's, or add those to them."""
        named = np.arange(len(result), dtype=np.int32) if rows is None else rows.astype(np.int32, copy=False)
        lists, weights, scales = self
        in_blocks(
            lambda part: sum_vectors(result, named[part], lists, vectors, weights, scales, adds), len(named), BLOCK
        )


@dataclass(frozen=True, eq=False)
class TruncatedSVD(Stored):
    """It decomposes the interactions, perhaps beside the ties, as U S V'. A user's row of U S follows from V."""

    items: Array
    friends: Array
    """These two are the rows of V, in bfloat16. There are none for the friends if the ties were left out."""
    eigenvalues: Array
    """They are the diagonal of S squared. Components of zeros, with an eigenvalue of one, fill the last strip."""

    @classmethod
    def of(cls, blocks: list[tuple[Sparse, Sparse]], dim: int, rng: np.random.Generator) -> Self:
        """Decompose binary matrices that are laid side by side, by randomised subspace iteration.

        Each comes with its transpose. An entry is over sqrt((its row's count + 1) (its column's count + SMOOTHING)).
        """
        # A row with one entry links nothing, and many such would spend a component on each popular item.
        is_linking = np.sum([row_sizes(matrix) for matrix, _ in blocks], axis=0) > 1
        is_linking |= not is_linking.any()
        forward, backward = [], []
        for matrix, transposed in blocks:
            of_rows, of_columns = inverse_roots(row_sizes(matrix)) * is_linking, column_weights(row_sizes(transposed))
            forward.append(Operator.of(matrix, of_columns, of_rows))
            backward.append(Operator.of(transposed, of_rows, of_columns))
        width, sizes = -(-(dim + OVERSAMPLING) // LANES) * LANES, [matrix.shape[1] for matrix, _ in blocks]
        basis, columns = rng.random((len(is_linking), width), np.float32), np.empty((sum(sizes), width), np.float32)
        basis -= 0.5
        parts = np.split(columns, sizes[:1])
        for iteration in range(POWER_ITERATIONS + 1):
            for operator, part in zip(backward, parts, strict=False):
                operator.multiply(basis, part)
            if iteration < POWER_ITERATIONS:
                for number, operator in enumerate(forward):
                    operator.multiply(parts[number], basis, adds=number > 0)
                _orthonormalise(basis)
        del basis
        eigenvalues, axes = (each[..., :dim] for each in _gram_eigenpairs(columns, EIGENVALUE_TOLERANCE))
        axes = padded(axes / np.sqrt(eigenvalues))
        vectors = np.empty((len(columns), axes.shape[1]), np.uint16)
        in_blocks(lambda part: np.copyto(vectors[part], to_bfloat16(columns[part] @ axes)), len(columns), BLOCK)
        eigenvalues = np.pad(eigenvalues, (0, axes.shape[1] - len(eigenvalues)), constant_values=1)
        return cls(vectors[: sizes[0]], vectors[sizes[0] :], eigenvalues)

    @classmethod
    def empty(cls) -> Self:
        return cls(none := np.zeros((0, 0), np.uint16), none, np.zeros(0, np.float32))


def _orthonormalise(basis: Array) -> None:
    """For so tall a matrix, going through the Gram matrix is far quicker than QR. Spare columns become zero."""
    eigenvalues, axes = _gram_eigenpairs(basis, EIGENVALUE_TOLERANCE**2)
    rotation = np.pad(axes / np.sqrt(eigenvalues), ((0, 0), (0, basis.shape[1] - len(eigenvalues))))
    in_blocks(lambda part: np.copyto(basis[part], basis[part] @ rotation), len(basis), BLOCK)


def _gram_eigenpairs(matrix: Array, tolerance: float) -> tuple[Array, Array]:
    """Return the eigenvalues of `matrix.T @ matrix`, the largest first, and its eigenvectors as columns."""
    grams = in_blocks(lambda part: matrix[part].T @ matrix[part], len(matrix), BLOCK)
    eigenvalues, axes = np.linalg.eigh(sum(grams, np.zeros((matrix.shape[1],) * 2)))
    kept = np.flatnonzero(eigenvalues > tolerance * eigenvalues.max(initial=0))[::-1]
    return eigenvalues[kept].astype(np.float32), axes[:, kept].astype(np.float32)
