"""A ridge regression maps an item's content to its latent vector, which says who has it, and to its popularity."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from warmstart.arrays import Array, Sparse
from warmstart.models.ranker.content.corpus import Corpus
from warmstart.models.ranker.stored import HALF, Stored, round_to_half
from warmstart.models.ranker.vectors import from_bfloat16, unit_rows
from warmstart.online.support import MIN_SUPPORT_FRIENDS

MAX_MAPPED_TERMS, PENALTY, ITERATIONS = 50_000, 2.0, 15
SCALARS = "popularity", "likeness_to_popular", "likeness_to_all"
"""These outputs follow the latent vector."""


@dataclass(frozen=True, eq=False)
class AudienceMap(Stored):
    terms: Array = field(metadata=HALF)
    """There is a row for each of the commonest terms, and a column for each output."""
    sentences: Array = field(metadata=HALF)
    """Likewise for each axis of the sentence vectors."""
    centre: Array
    """It is the mean of the latent vectors that are predicted for the items."""

    @classmethod
    def fit(cls, corpus: Corpus, latent: Array, popularity: Array) -> Self:
        mapped = min(MAX_MAPPED_TERMS, int(np.count_nonzero(corpus.frequencies > 1)))
        terms, dense = (
            corpus.matrix[:, :mapped],
            corpus.sentences.vectors.reshape(len(popularity), len(corpus.sentences.centre)),
        )
        # The vector of a rarer item would tie its words to one or two people.
        known, held = np.flatnonzero(popularity >= MIN_SUPPORT_FRIENDS), np.flatnonzero(popularity)
        known = known[: None if mapped or dense.shape[1] else 0]
        roots, logs = np.sqrt(popularity[known]), np.log(popularity[held])
        audience = ridge(
            terms[known],
            dense[known],
            unit_rows(from_bfloat16(latent[known])),
            roots * len(known) / max(1, roots.sum()),
        )
        appeal = ridge(terms[held], dense[held], (logs - logs.sum() / max(1, len(held)))[:, None], np.ones(len(held)))
        shares = np.column_stack([popularity / max(1, popularity.sum()), (popularity > 0) / max(1, len(held))])
        means = np.vstack([terms.T @ shares, np.zeros((dense.shape[1], 2))])
        centre = np.append(terms.T @ shares[:, 1], dense.T @ shares[:, 1]) @ audience
        of_terms, of_sentences = np.split(round_to_half(np.hstack([audience, appeal, means])), [mapped])
        return cls(of_terms, of_sentences, centre.astype(np.float32))

    @classmethod
    def empty(cls) -> Self:
        return cls(none := np.zeros((0, len(SCALARS)), np.float32), none, np.zeros(0, np.float32))


def ridge(sparse: Sparse, dense: Array, targets: Array, weights: Array) -> Array:
    """Regress each target on the two blocks side by side, by preconditioned conjugate gradients."""
    transposed, scales, split = sparse.T.tocsr(), weights.astype(np.float32)[:, None], sparse.shape[1]

    def back(values: Array) -> Array:
        return np.vstack([transposed @ (weighted := scales * values), dense.T @ weighted], dtype=np.float32)

    inverse_diagonal = 1 / (np.vstack([transposed.power(2) @ scales, (dense**2).T @ scales]) + np.float32(PENALTY))
    residual = back(targets.astype(np.float32))
    solution, direction = np.zeros_like(residual), inverse_diagonal * residual
    size = (residual * direction).sum(axis=0)
    for _ in range(ITERATIONS):
        image = back(sparse @ direction[:split] + dense @ direction[split:]) + np.float32(PENALTY) * direction
        step = size / ((direction * image).sum(axis=0) + np.float32(1e-20))
        solution += step * direction
        residual -= step * image
        before, size = size, (residual * (preconditioned := inverse_diagonal * residual)).sum(axis=0)
        direction = preconditioned + size / (before + np.float32(1e-20)) * direction
    return solution
