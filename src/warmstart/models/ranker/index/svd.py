"""Latent factors come from a truncated SVD, which is cheap enough to be redone for every fold."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import scipy.sparse as sp

from warmstart.arrays import Array, Sparse, row_sizes, scale_rows
from warmstart.models.ranker.stored import HALF, Stored, round_to_half
from warmstart.models.ranker.vectors import inverse_roots

POWER_ITERATIONS, OVERSAMPLING = 6, 16
# An eigenvalue below this share of the largest is rounding error.
EIGENVALUE_TOLERANCE = 1e-4
# This is added to a column's count, so that the leading components are not spent on rare items.
SMOOTHING = 3


def column_weights(counts: Array) -> Array:
    return inverse_roots(counts, SMOOTHING)


def degree_normalised(matrix: Sparse) -> Sparse:
    """Divide each entry by sqrt((its row's count + 1) (its column's count + SMOOTHING)). The rows are users."""
    scaled = scale_rows(matrix, inverse_roots(row_sizes(matrix)))
    scaled.data *= column_weights(np.bincount(matrix.indices, minlength=matrix.shape[1]))[matrix.indices]
    return scaled


@dataclass(frozen=True, eq=False)
class TruncatedSVD(Stored):
    """It decomposes the interactions, perhaps beside the ties, as U S V'. A user's row of U S follows from V."""

    items: Array = field(metadata=HALF)
    friends: Array = field(metadata=HALF)
    """These two are the rows of V. There are none for the friends if the ties were left out."""
    eigenvalues: Array
    """They are the diagonal of S squared."""

    @classmethod
    def of(cls, blocks: list[Sparse], dim: int, rng: np.random.Generator) -> Self:
        """Decompose binary matrices that are laid side by side, by randomised subspace iteration."""
        matrix = sp.hstack([*map(degree_normalised, blocks)], format="csr")
        # A row with one entry links nothing, and many such would spend a component on each popular item.
        matrix = matrix[linking] if len(linking := np.flatnonzero(row_sizes(matrix) > 1)) else matrix
        transposed = matrix.T.tocsr()
        basis = rng.standard_normal((matrix.shape[0], dim + OVERSAMPLING), np.float32)
        for _ in range(POWER_ITERATIONS):
            basis = matrix @ (transposed @ basis)
            # For so tall a matrix, orthonormalising through the Gram matrix is far quicker than QR.
            eigenvalues, axes = _gram_eigenpairs(basis, EIGENVALUE_TOLERANCE**2)
            basis = basis @ (axes / np.sqrt(eigenvalues))
        columns = transposed @ basis
        eigenvalues, axes = (each[..., :dim] for each in _gram_eigenpairs(columns, EIGENVALUE_TOLERANCE))
        items, friends = np.split(round_to_half(columns @ (axes / np.sqrt(eigenvalues))), [blocks[0].shape[1]])
        return cls(items, friends, eigenvalues)

    @classmethod
    def empty(cls) -> Self:
        return cls(none := np.zeros((0, 0), np.float32), none, np.zeros(0, np.float32))


def _gram_eigenpairs(matrix: Array, tolerance: float) -> tuple[Array, Array]:
    """Return the eigenvalues of `matrix.T @ matrix`, the largest first, and its eigenvectors as columns."""
    eigenvalues, axes = np.linalg.eigh((matrix.T @ matrix).astype(np.float64))
    kept = np.flatnonzero(eigenvalues > tolerance * eigenvalues.max(initial=0))[::-1]
    return eigenvalues[kept].astype(np.float32), axes[:, kept].astype(np.float32)
