"""Latent factors come from a truncated SVD, which is cheap enough to be redone for every fold."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp

from warmstart.arrays import Array, Sparse, inverse, row_sizes, scale_rows
from warmstart.models.ranker.stored import HALF, Stored, round_to_half

POWER_ITERATIONS, OVERSAMPLING = 6, 16
# An eigenvalue below this share of the largest is rounding error.
EIGENVALUE_TOLERANCE = 1e-4
# This is added to a column's count, so that the leading components are not spent on rare items.
SMOOTHING = 3


def column_weights(counts: Array) -> Array:
    return inverse(counts + SMOOTHING, 0.5)


def degree_normalised(matrix: Sparse, counts: Array) -> Sparse:
    """Divide each entry by sqrt((counts[row] + 1) (its column's count + SMOOTHING)). The rows are users."""
    scaled = scale_rows(matrix, inverse(counts + 1, 0.5))
    scaled.data *= column_weights(np.bincount(matrix.indices, minlength=matrix.shape[1]))[matrix.indices]
    return scaled


@dataclass(frozen=True, eq=False)
class LatentFactors(Stored):
    vectors: Array = field(metadata=HALF)

    @cached_property
    def inverse_norms(self) -> Array:
        return inverse(np.einsum("ij,ij->i", self.vectors, self.vectors), 0.5)

    def unit_vectors(self, rows: Array) -> Array:
        return np.asarray(self.vectors[rows] * self.inverse_norms[rows, None])


@dataclass(frozen=True, eq=False)
class TruncatedSVD(Stored):
    """Of the decomposition U S V', `users` is U S, and `eigenvalues` is the diagonal of S squared."""

    users: LatentFactors
    eigenvalues: Array

    @classmethod
    def of(cls, blocks: list[Sparse], dim: int, rng: np.random.Generator) -> Self:
        """Decompose binary matrices that are laid side by side, by randomised subspace iteration."""
        matrix = sp.hstack([degree_normalised(block, row_sizes(block)) for block in blocks], format="csr")
        transposed = matrix.T.tocsr()
        basis = rng.standard_normal((matrix.shape[0], dim + OVERSAMPLING), np.float32)
        for _ in range(POWER_ITERATIONS):
            basis = matrix @ (transposed @ basis)
            # For so tall a matrix, orthonormalising through the Gram matrix is far quicker than QR.
            eigenvalues, axes = _gram_eigenpairs(basis, EIGENVALUE_TOLERANCE**2)
            basis = basis @ (axes / np.sqrt(eigenvalues))
        eigenvalues, axes = (each[..., :dim] for each in _gram_eigenpairs(transposed @ basis, EIGENVALUE_TOLERANCE))
        users = basis @ (axes * np.sqrt(eigenvalues))
        # Rounding leaves a trace on users without entries, and a cosine would magnify it.
        users[row_sizes(matrix) == 0] = 0
        return cls(LatentFactors(round_to_half(users)), eigenvalues)

    def fold_in(self, matrix: Sparse, counts: Array) -> LatentFactors:
        """Return the rows of V for one of the blocks, or for new columns. `counts` are the fitted row sizes."""
        normalised = degree_normalised(matrix, counts)
        return LatentFactors(round_to_half(normalised.T @ (self.users.vectors / self.eigenvalues)))


def _gram_eigenpairs(matrix: Array, tolerance: float) -> tuple[Array, Array]:
    """Return the eigenvalues of `matrix.T @ matrix`, the largest first, and its eigenvectors as columns."""
    eigenvalues, axes = np.linalg.eigh((matrix.T @ matrix).astype(np.float64))
    kept = np.flatnonzero(eigenvalues > tolerance * eigenvalues.max(initial=0))[::-1]
    return eigenvalues[kept].astype(np.float32), axes[:, kept].astype(np.float32)
