import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from warmstart.compute.workers import HERE, Workers
from warmstart.data.splits import SampledNegatives
from warmstart.training.checkpoints import Checkpoints


@dataclass(frozen=True)
class StageReport:
    stage: str
    epochs: int
    best_epoch: int
    hit_cap: bool = False
    """The cap on epochs ended the stage before early stopping did."""
    validation_ndcg: float | None = None
    popularity_ndcg: float | None = None
    validation_cosine: float | None = None
    """This replaces NDCG in a stage that learns to reconstruct vectors."""

    def __str__(self) -> str:
        if self.validation_ndcg is None and self.validation_cosine is None:
            return f"{self.stage}: {self.epochs} epochs, without validation"
        cap = " (stopped by the cap on epochs)" if self.hit_cap else ""
        best = f"best at epoch {self.best_epoch} of {self.epochs}{cap}"
        if self.validation_cosine is not None:
            return f"{self.stage}: {best}, validation cosine {self.validation_cosine:.4f}"
        scores = f"{self.validation_ndcg:.4f} (popularity {self.popularity_ndcg:.4f})"
        return f"{self.stage}: {best}, validation NDCG@10 {scores}"


@dataclass(frozen=True)
class HeldOut:
    """NDCG@10 is measured for one kind of query, on users or a period that training did not learn from."""

    kind: str
    queries: int
    ndcg: float
    popularity_ndcg: float
    trending_ndcg: float | None = None
    """It is there if the queries come from the log's latest period, and the model learned from the time before."""


@dataclass(frozen=True)
class Run:
    """What a model is told about a fit besides its data and options."""

    seed: int = 0
    """The same seed should give the same model."""
    device: str = "cpu"
    """Where torch should train."""
    progress: bool = False
    """Whether to show progress on standard error."""
    reports: list[StageReport] = field(default_factory=list)
    """Internal. Each stage of training adds its report."""
    held_out: list[HeldOut] = field(default_factory=list)
    """Internal. A model that measures its accuracy on held-out users adds it here."""
    workers: Workers = HERE
    """Internal. Tasks run on these."""
    checkpoints: Checkpoints | None = None
    """Internal. Training saves its progress here."""
    stopping: SampledNegatives | None = None
    """Internal. Training stops on these validation items of a protocol, and sets none aside itself."""
    memory: dict[Any, Any] | None = None
    """Internal. It holds the first stages of earlier fits on the same data."""
    streams: list[np.random.Generator] = field(default_factory=list)
    """Internal. It holds all that `rng` has given out, since a checkpoint must hold their states."""

    def rng(self, purpose: str) -> np.random.Generator:
        """Return a separate random stream for each purpose, so that no global state is read or changed."""
        stream = np.random.default_rng([self.seed, zlib.crc32(purpose.encode())])
        if self.checkpoints is not None:
            self.streams.append(stream)
        return stream
