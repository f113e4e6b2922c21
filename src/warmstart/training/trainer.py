"""The one training loop."""

import copy
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numba
import numpy as np
import torch

from warmstart.errors import WarmstartError
from warmstart.training.progress import progress_bar
from warmstart.training.run import Run, StageReport
from warmstart.training.validation import Scorer, Validation

# A model first learns popularity, and can rest there, or below, for a long time before it learns tastes.
# Until it is clearly past that level it gets more patience.
CLEARLY_PAST_POPULARITY, EARLY_PATIENCE = 1.05, 3


class Sampler(Protocol):
    def epoch(self, rng: np.random.Generator, device: torch.device) -> Iterable[Any]: ...


@dataclass(frozen=True)
class Gauge:
    """What a stage is stopped by: a validation NDCG, with popularity's beside it, or else a cosine."""

    read: Callable[[], float]
    every: int = 1
    popularity: float | None = None

    @property
    def name(self) -> str:
        return "cosine" if self.popularity is None else "NDCG@10"

    def leniency(self, best: float) -> int:
        return 1 if self.popularity is None or best > CLEARLY_PAST_POPULARITY * self.popularity else EARLY_PATIENCE

    def note(self, report: StageReport, best: float) -> StageReport:
        if self.popularity is None:
            return replace(report, validation_cosine=best)
        return replace(report, validation_ndcg=best, popularity_ndcg=self.popularity)


@dataclass(frozen=True)
class Trainer:
    """Trains the stages of one model with Adam: against `validation` if there is one, else for a set time."""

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

    def train(
        self,
        stage: str,
        network: torch.nn.Module,
        sampler: Sampler,
        learning_rate: float,
        scorer: Callable[[], Scorer],
        validate_every: int = 1,
    ) -> None:
        """Train `network`, which maps a batch to its loss, and leave it in eval mode at its best epoch.

        `scorer` is called at each validation for a function that scores queries with the network as it then is.
        """
        gauge, validation = None, self.validation
        if validation is not None:
            gauge = Gauge(lambda: validation.ndcg(scorer()), validate_every, validation.popularity_ndcg)
        self.train_by(gauge, stage, network, sampler, learning_rate)

    def train_by(
        self, gauge: Gauge | None, stage: str, network: torch.nn.Module, sampler: Sampler, learning_rate: float
    ) -> None:
        """As `train`, for a stage with a measure of its own."""
        _start_kernel_threads()
        stage = self.prefix + stage
        network.to(self.device)
        optimiser = torch.optim.Adam(network.parameters(), lr=learning_rate, fused=True)
        rng = self.run.rng(f"{stage} batches")
        replaying = gauge is None and stage in self.best_epochs
        cap = self.best_epochs[stage] if replaying else self.epochs
        best, best_epoch, best_state, stopped, status = -math.inf, 0, None, False, ""

        with progress_bar(f"{stage} on all data" if replaying else stage, cap, "epoch", self.run.progress) as show:
            for epoch in range(1, cap + 1):
                _run_epoch(network, optimiser, sampler.epoch(rng, self.device), f"epoch {epoch} of {stage}")
                if gauge is None or (epoch % gauge.every and epoch < cap):
                    show(status)
                    continue
                score = gauge.read()
                if score > best:
                    best, best_epoch, best_state = score, epoch, copy.deepcopy(network.state_dict())
                show(status := f"{gauge.name} {score:.4f}, best {best:.4f}")
                if stopped := epoch - best_epoch >= self.patience * gauge.leniency(best):
                    break

        if gauge is not None and best_state is not None:
            network.load_state_dict(best_state)
            self.best_epochs[stage] = best_epoch
            self.run.reports.append(gauge.note(StageReport(stage, epoch, best_epoch, not stopped), best))
        elif not replaying:
            self.run.reports.append(StageReport(stage, cap, cap))


def check_device(name: str) -> None:
    """Fail before any work is done if torch cannot compute on this device."""
    try:
        torch.ones(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0].split(". ")[0]
        raise WarmstartError(f"device {name!r} cannot be used here ({cause}). Use --device cpu.") from None


def _run_epoch(network: torch.nn.Module, optimiser: torch.optim.Optimizer, batches: Iterable[Any], when: str) -> None:
    network.train()
    with torch.enable_grad():
        for batch in batches:
            optimiser.zero_grad()
            loss = network(batch)
            if not math.isfinite(loss.item()):
                raise _diverged(f"the loss became {loss.item()} in {when}")
            # A batch of trees without branches reaches no weights.
            if loss.requires_grad:
                loss.backward()
                optimiser.step()
    network.eval()
    # No loss follows the last step, and weights this large overflow the first product that they enter.
    if not all(weights.detach().abs().max() < 1e12 for weights in network.parameters()):
        raise _diverged(f"the weights grew without bound in {when}")


def _diverged(symptom: str) -> WarmstartError:
    return WarmstartError(f"training diverged: {symptom}. Lower that stage's learning rate or L2 with --set.")


def _start_kernel_threads() -> None:
    """Numba's first parallel call resets torch's thread count, so start it here and put the count back."""
    threads = torch.get_num_threads()
    numba.get_num_threads()
    torch.set_num_threads(threads)
