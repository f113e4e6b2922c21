"""The one training loop."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, cast

import numba
import torch

from warmstart.arrays import Arrays, nest, unnest
from warmstart.compute.threads import impose_limit, thread_count
from warmstart.errors import WarmstartError
from warmstart.training.learners import AdamLearner, Learner, Sampler
from warmstart.training.progress import progress_bar
from warmstart.training.run import Run, StageReport
from warmstart.training.validation import Scorer, Validation

# A model first learns popularity, and can rest there, or below, for a long time before it learns tastes.
# Until it is clearly past that level it gets more patience.
CLEARLY_PAST_POPULARITY, EARLY_PATIENCE = 1.05, 3
MOST_REMEMBERED = 8

Learned = TypeVar("Learned")


@dataclass(frozen=True)
class Gauge:
    """What a stage is stopped by: a validation NDCG, with popularity's beside it, or else a cosine."""

    read: Callable[[], float]
    every: int = 1
    popularity: float | None = None
    least_gain: float = 0.0
    """A smaller rise does not count as better."""
    early_patience: float = EARLY_PATIENCE

    @property
    def name(self) -> str:
        return "cosine" if self.popularity is None else "NDCG@10"

    def leniency(self, best: float) -> float:
        is_past = self.popularity is None or best > CLEARLY_PAST_POPULARITY * self.popularity
        return 1 if is_past else self.early_patience

    def note(self, report: StageReport, best: float) -> StageReport:
        if self.popularity is None:
            return replace(report, validation_cosine=best)
        return replace(report, validation_ndcg=best, popularity_ndcg=self.popularity)


@dataclass
class Standing:
    """How far a stage has come."""

    epoch: int = 0
    best_epoch: int = 0
    best: float | None = None
    stopped: bool = False
    best_weights: Arrays = field(default_factory=dict)


@dataclass(frozen=True)
class Trainer:
    """Trains the stages of one model: against `validation` if there is one, else for a set time."""

    run: Run
    epochs: int
    patience: int = 0
    validation: Validation | None = None
    best_epochs: dict[str, int] = field(default_factory=dict)
    prefix: str = ""
    """Of the stages' names, where one model trains another."""

    @property
    def device(self) -> torch.device:
        return torch.device(self.run.device)

    def replay(self) -> "Trainer":
        """A trainer that runs each stage for as long as validation found best, for the final fit on all the data."""
        return replace(self, validation=None)

    def once(self, options: Hashable, learn: Callable[[], Learned]) -> Learned:
        """A first stage, which fits that differ only in later ones share. It may depend on no other `options`."""
        if (memory := self.run.memory) is None:
            return learn()
        key = options, self.prefix, self.run.seed, self.epochs, self.patience, self.validation is None
        if key in memory:
            learned, reports, best_epochs = memory.pop(key)
            self.run.reports.extend(reports)
            self.best_epochs.update(best_epochs)
        else:
            before, known = len(self.run.reports), set(self.best_epochs)
            learned, reports = learn(), self.run.reports[before:]
            best_epochs = {stage: epoch for stage, epoch in self.best_epochs.items() if stage not in known}
        memory[key] = learned, reports, best_epochs
        if len(memory) > MOST_REMEMBERED:
            del memory[next(iter(memory))]
        return cast("Learned", learned)

    def train(
        self,
        stage: str,
        network: torch.nn.Module,
        sampler: Sampler,
        learning_rate: float,
        scorer: Callable[[], Scorer],
        validate_every: int = 1,
    ) -> None:
        """Train `network`, which maps a batch to its loss, with Adam, and leave it in eval mode at its best epoch."""
        self.train_by(self.gauge(scorer, validate_every), stage, network, sampler, learning_rate)

    def gauge(self, scorer: Callable[[], Scorer], every: int = 1) -> Gauge | None:
        """`scorer` is called at each validation, for the model as it is at that time."""
        if (validation := self.validation) is None:
            return None
        return Gauge(lambda: validation.ndcg(scorer()), every, validation.popularity_ndcg)

    def train_by(
        self, gauge: Gauge | None, stage: str, network: torch.nn.Module, sampler: Sampler, learning_rate: float
    ) -> None:
        """As `train`, for a stage with a measure of its own."""
        self.teach(gauge, stage, AdamLearner(network, sampler, learning_rate, self.device))

    def teach(self, gauge: Gauge | None, stage: str, learner: Learner) -> None:
        limit_torch()
        stage = self.prefix + stage
        rng = self.run.rng(f"{stage} batches")
        replaying = gauge is None and stage in self.best_epochs
        cap = self.best_epochs[stage] if replaying else self.epochs
        snapshots, status = _Snapshots(self.run, learner), ""
        now, title = snapshots.resume(), f"{stage} on all data" if replaying else stage

        with progress_bar(title, cap, "epoch", self.run.progress, now.epoch) as show:
            while now.epoch < cap and not now.stopped:
                now.epoch += 1
                learner.run_epoch(rng, f"epoch {now.epoch} of {stage}")
                if gauge is not None and (now.epoch % gauge.every == 0 or now.epoch == cap):
                    score = gauge.read()
                    if now.best is None or score > now.best + gauge.least_gain:
                        now.best, now.best_epoch, now.best_weights = score, now.epoch, learner.weights()
                    status = f"{gauge.name} {score:.4f}, best {now.best:.4f}"
                    now.stopped = now.epoch - now.best_epoch >= self.patience * gauge.leniency(now.best)
                show(status)
                snapshots.keep(now, final=now.stopped or now.epoch == cap)

        if gauge is not None and now.best is not None:
            learner.set_weights(now.best_weights)
            self.best_epochs[stage] = now.best_epoch
            self.run.reports.append(
                gauge.note(StageReport(stage, now.epoch, now.best_epoch, not now.stopped), now.best)
            )
        elif not replaying:
            self.run.reports.append(StageReport(stage, cap, cap))


class _Snapshots:
    """One stage's checkpoint, where the fit keeps them."""

    def __init__(self, run: Run, learner: Learner) -> None:
        self._checkpoints, self._streams, self._learner = run.checkpoints, list(run.streams), learner
        self._step = run.checkpoints.next_stage() if run.checkpoints else ""

    def resume(self) -> Standing:
        if self._checkpoints is None or (saved := self._checkpoints.load(self._step)) is None:
            return Standing()
        notes, arrays = saved
        for stream, state in zip(self._streams, notes.pop("streams"), strict=True):
            stream.bit_generator.state = state
        self._learner.set_weights(unnest("weights", arrays))
        if momentum := unnest("momentum", arrays):
            self._learner.set_momentum(momentum)
        return Standing(**notes, best_weights=unnest("best", arrays))

    def keep(self, now: Standing, final: bool) -> None:
        if self._checkpoints is None or not (final or self._checkpoints.is_due):
            return
        notes: dict[str, Any] = vars(now) | {"streams": [stream.bit_generator.state for stream in self._streams]}
        arrays = nest("best", notes.pop("best_weights")) | nest("weights", self._learner.weights())
        self._checkpoints.save(self._step, notes, arrays | nest("momentum", {} if final else self._learner.momentum()))


def check_device(name: str) -> None:
    """Fail before any work is done if torch cannot compute on this device."""
    try:
        torch.ones(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0].split(". ")[0]
        raise WarmstartError(f"device {name!r} cannot be used here ({cause}). Use --device cpu.") from None


def limit_torch() -> None:
    """Numba's first parallel call resets torch's thread count, so its pool is started first."""
    impose_limit()
    numba.get_num_threads()
    torch.set_num_threads(thread_count())
