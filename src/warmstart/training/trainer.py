"""Every model that trains in epochs uses this loop, with its early stopping and checkpoints."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, cast

import numba
import torch

from warmstart.arrays import Arrays, nest, unnest
from warmstart.compute.threads import impose_limit, thread_count
from warmstart.errors import WarmstartError, warn
from warmstart.training.learners import REMEDY, AdamLearner, Learner, Sampler
from warmstart.training.progress import progress_bar
from warmstart.training.run import Run, StageReport
from warmstart.training.validation import Validation, ValidationScorer

# A model first learns popularity, and can plateau there, or below, for a long time before it personalises.
# Until it is clearly past that level it gets more patience.
CLEARLY_PAST_POPULARITY, EARLY_PATIENCE = 1.05, 3
MAX_CACHED_STAGES = 8

Result = TypeVar("Result")


@dataclass(frozen=True)
class StoppingMetric:
    """The metric is a validation NDCG, with popularity's as its baseline, or else a cosine. Higher is better."""

    read: Callable[[], float]
    every: int = 1
    popularity: float | None = None
    min_delta: float = 0.0
    """A smaller rise does not count as better."""

    @property
    def name(self) -> str:
        return "cosine" if self.popularity is None else "NDCG@10"

    def patience_factor(self, best: float) -> float:
        is_past = self.popularity is None or best > CLEARLY_PAST_POPULARITY * self.popularity
        return 1 if is_past else EARLY_PATIENCE

    def annotate(self, report: StageReport, best: float) -> StageReport:
        if self.popularity is None:
            return replace(report, validation_cosine=best)
        return replace(report, validation_ndcg=best, popularity_ndcg=self.popularity)


@dataclass
class TrainingState:
    """A checkpoint holds this, beside the weights and the optimiser's state."""

    epoch: int = 0
    best_epoch: int = 0
    best: float | None = None
    stopped: bool = False
    best_weights: Arrays = field(default_factory=dict)


@dataclass(frozen=True)
class Trainer:
    """This trains the stages of one model, against `validation` if there is one, or else for `epochs`."""

    run: Run
    epochs: int
    patience: int = 0
    validation: Validation | None = None
    best_epochs: dict[str, int] = field(default_factory=dict)
    prefix: str = ""
    """This starts the stages' names, where one model trains another."""

    @property
    def device(self) -> torch.device:
        return torch.device(self.run.device)

    def for_refit(self) -> "Trainer":
        """Return the trainer of the pass over all the data, which runs each stage up to its best epoch."""
        return replace(self, validation=None)

    def cached(self, options: Hashable, learn: Callable[[], Result]) -> Result:
        """Share a first stage between fits that differ only in later ones. It may depend on no other `options`."""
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
        if len(memory) > MAX_CACHED_STAGES:
            del memory[next(iter(memory))]
        return cast("Result", learned)

    def metric(self, scorer: Callable[[], ValidationScorer], every: int = 1) -> StoppingMetric | None:
        """`scorer` is called at each validation, for the model as it is at that time."""
        if (validation := self.validation) is None:
            return None
        return StoppingMetric(lambda: validation.ndcg(scorer()), every, validation.popularity_ndcg)

    def train(
        self, metric: StoppingMetric | None, stage: str, network: torch.nn.Module, sampler: Sampler, rate: float
    ) -> None:
        """Train `network`, which maps a batch to its loss, with Adam, and leave it in eval mode at its best epoch."""
        self.train_learner(metric, stage, AdamLearner(network, sampler, rate, self.device))

    def train_learner(self, metric: StoppingMetric | None, stage: str, learner: Learner) -> None:
        limit_torch()
        stage = self.prefix + stage
        rng = self.run.rng(f"{stage} batches")
        refitting = metric is None and stage in self.best_epochs
        max_epochs = self.best_epochs[stage] if refitting else self.epochs
        checkpoint, status, has_warned = _StageCheckpoint(self.run, learner), "", False
        state, title = checkpoint.resume(), f"{stage} on all data" if refitting else stage

        with progress_bar(title, max_epochs, "epoch", self.run.progress, state.epoch) as show:
            while state.epoch < max_epochs and not state.stopped:
                state.epoch += 1
                if learner.run_epoch(rng, when := f"epoch {state.epoch} of {stage}") and not has_warned:
                    warn(f"the scores blew up in {when}, so this model may be far from its best. {REMEDY}")
                    has_warned = True
                if metric is not None and (state.epoch % metric.every == 0 or state.epoch == max_epochs):
                    score = metric.read()
                    if state.best is None or score > state.best + metric.min_delta:
                        state.best, state.best_epoch, state.best_weights = score, state.epoch, learner.weights()
                    status = f"{metric.name} {score:.4f}, best {state.best:.4f}"
                    state.stopped = state.epoch - state.best_epoch >= self.patience * metric.patience_factor(state.best)
                show(status)
                checkpoint.save(state, final=state.stopped or state.epoch == max_epochs)

        if metric is not None and state.best is not None:
            learner.set_weights(state.best_weights)
            self.best_epochs[stage] = state.best_epoch
            report = StageReport(stage, state.epoch, state.best_epoch, not state.stopped)
            self.run.reports.append(metric.annotate(report, state.best))
        elif not refitting:
            self.run.reports.append(StageReport(stage, max_epochs, max_epochs))


class _StageCheckpoint:
    """This saves and restores one stage, and does nothing in a fit without checkpoints."""

    def __init__(self, run: Run, learner: Learner) -> None:
        self._checkpoints, self._streams, self._learner = run.checkpoints, list(run.streams), learner
        self._step = run.checkpoints.next_stage() if run.checkpoints else ""

    def resume(self) -> TrainingState:
        if self._checkpoints is None or (saved := self._checkpoints.load(self._step)) is None:
            return TrainingState()
        notes, arrays = saved
        for stream, position in zip(self._streams, notes.pop("streams"), strict=True):
            stream.bit_generator.state = position
        self._learner.set_weights(unnest("weights", arrays))
        if optimiser_state := unnest("optimiser", arrays):
            self._learner.set_optimiser_state(optimiser_state)
        return TrainingState(**notes, best_weights=unnest("best", arrays))

    def save(self, state: TrainingState, final: bool) -> None:
        if self._checkpoints is None or not (final or self._checkpoints.is_due):
            return
        notes: dict[str, Any] = vars(state) | {"streams": [stream.bit_generator.state for stream in self._streams]}
        arrays = nest("best", notes.pop("best_weights")) | nest("weights", self._learner.weights())
        optimiser_state = {} if final else self._learner.optimiser_state()
        self._checkpoints.save(self._step, notes, arrays | nest("optimiser", optimiser_state))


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
