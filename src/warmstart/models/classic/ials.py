"""Implicit ALS (Hu, Koren and Volinsky, ICDM 2008), over all cells without visiting them.

It minimises the sum of (1 + confidence R_ui)(R_ui - p_u . q_i)^2, plus l2 (|P|^2 + |Q|^2). A history is folded in by
the same solve that fits a user, and friends add their mean vector.
"""

from collections.abc import Mapping
from typing import ClassVar, Self

import numpy as np
from pydantic import Field

from warmstart.arrays import Array, Arrays, Sparse, row, row_sizes, zeroed
from warmstart.data.batch import QueryBatch
from warmstart.data.dataset import Dataset
from warmstart.errors import WarmstartError
from warmstart.models.base import Model
from warmstart.models.classic.profiles import ProfileConfig, friend_shares, ranked_last
from warmstart.models.options import Width
from warmstart.training.run import Run

CG_STEPS = 2


class IALSConfig(ProfileConfig):
    search_space: ClassVar = {
        "dim": (32, 64, 128),
        "confidence": (1, 3, 10, 30, 100),
        "l2": (1, 10, 30, 100, 300, 1000),
    }

    dim: Width = 64
    epochs: int = Field(15, ge=1)
    """Sweeps, each of which improves all items and then all users."""
    confidence: float = Field(10.0, ge=0)
    """How much more an observed cell weighs than an empty one."""
    l2: float = Field(30.0, gt=0)
    """Weight of the squared norms of both tables."""


class IALS(Model):
    """Weighted matrix factorisation by alternating least squares."""

    config_type = IALSConfig

    def __init__(self, users: Array, items: Array, data: Dataset, config: IALSConfig) -> None:
        self.users, self.items, self._config = users, items, config
        self._gram, self._untrained = _gram(items, config), np.flatnonzero(data.popularity == 0)

    @classmethod
    def fit(cls, data: Dataset, config: IALSConfig, run: Run) -> Self:
        users = 0.1 * run.rng("start").standard_normal((len(data.users), config.dim), np.float32)
        users[data.activity == 0] = 0
        checkpoints, items, done = run.checkpoints, np.zeros((len(data.items), config.dim), np.float32), 0
        if checkpoints and (saved := checkpoints.load("sweeps")):
            done, users, items = saved[0]["done"], saved[1]["users"], saved[1]["items"]
        for sweep in range(done + 1, config.epochs + 1):
            items = half_sweep(data.audiences, users, items, config, CG_STEPS)
            # The last sweep solves for the users exactly, as the fold-in of a history does.
            steps = CG_STEPS if sweep < config.epochs else 2 * config.dim
            users = half_sweep(data.interactions, items, users, config, steps)
            if checkpoints and checkpoints.is_due:
                checkpoints.save("sweeps", {"done": sweep}, {"users": users, "items": items})
        return cls(users, items, data, config)

    def score(self, queries: QueryBatch) -> Array:
        vectors = self.users[queries.users] * (queries.users >= 0)[:, None]
        for query in np.flatnonzero(row_sizes(queries.new_history)).tolist():
            vectors[query] = self._solve(self.items[row(queries.history, query)].astype(np.float64))
        vectors += friend_shares(queries, self._config.friend_weight) @ self.users[queries.friend_users]
        return ranked_last(np.matvec(self.items, vectors), self._untrained)

    def user_item_vectors(self) -> tuple[Array, Array]:
        return self.users, self.items

    def _solve(self, history: Array) -> Array:
        confidence = self._config.confidence
        return np.linalg.solve(self._gram + confidence * history.T @ history, (1 + confidence) * history.sum(axis=0))

    def to_arrays_without(self, users: Array, items: Array) -> Arrays:
        return {"users": zeroed(self.users, users), "items": zeroed(self.items, items)}

    def to_arrays(self) -> Arrays:
        return {"users": self.users, "items": self.items}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], data: Dataset, config: IALSConfig) -> Self:
        return cls(arrays["users"], arrays["items"], data, config)


def half_sweep(rows: Sparse, fixed: Array, start: Array, config: IALSConfig, steps: int) -> Array:
    """Improve each row's vector by `steps` of conjugate gradients, with the other side's vectors held `fixed`."""
    from warmstart.kernels.regression import improve_ridges

    diverged = WarmstartError("training diverged: iALS's equations have no finite solution. Raise l2 with --set.")
    # Whitening by the Cholesky factor makes the shared Gram matrix the identity, so a step visits only a row's entries.
    try:
        root = np.linalg.cholesky(_gram(fixed, config))
    except np.linalg.LinAlgError:
        raise diverged from None
    with np.errstate(all="ignore"):
        whiten, restore = root.astype(np.float32), np.linalg.inv(root).astype(np.float32)
        solutions = start @ whiten
        improve_ridges(rows.indptr, rows.indices, fixed @ restore.T, config.confidence, steps, solutions)
        solved: Array = solutions @ restore
    if not np.isfinite(solved).all():
        raise diverged
    return solved


def _gram(vectors: Array, config: IALSConfig) -> Array:
    exact = vectors.astype(np.float64)
    gram: Array = exact.T @ exact + config.l2 * np.eye(config.dim)
    return gram
