"""The one runner of `evaluate`, `tune` and `study`. It runs here or on a cluster, and isolates failures."""

import platform
import sys
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from itertools import product

from warmstart.compute.threads import thread_count
from warmstart.compute.workers import Workers
from warmstart.errors import WarmstartError
from warmstart.evaluation.cache import RunCache
from warmstart.evaluation.runs import EvaluationTask, ModelRuns, RunFailure, RunResult, RunSpec
from warmstart.models.fitting import shows_progress
from warmstart.text import printable
from warmstart.version import __version__

LIBRARIES = ("numpy", "scipy", "numba", "torch", "lightgbm")


@dataclass(frozen=True)
class ExperimentRunner:
    workers: Workers
    progress: bool | None
    cache: RunCache | None = None

    @property
    def quiet(self) -> bool:
        """Whether fits are to hide their progress bars."""
        return self.progress is False or self.workers.remote

    def announce(self, message: str) -> None:
        if shows_progress(self.progress):
            print(printable(message), file=sys.stderr, flush=True)

    def run(self, task: EvaluationTask, specs: Iterable[RunSpec]) -> Iterator[tuple[RunSpec, RunResult | RunFailure]]:
        """Yield the outcomes in order. One process draws a spec only when the run before it is done."""
        waiting = deque[RunSpec]()

        def submitted() -> Iterator[RunSpec]:
            for spec in specs:
                waiting.append(spec)
                yield spec

        for outcome in self.workers.map(_attempt, task, submitted(), if_fatal=lambda _, reason: RunFailure(reason)):
            yield waiting.popleft(), outcome

    def run_seeds(
        self, task: EvaluationTask, specs: Sequence[RunSpec], seeds: Sequence[int]
    ) -> tuple[dict[str, ModelRuns], dict[str, str]]:
        """Run each spec with every seed, unless it is cached. Return the results and the failures, by label.

        A model that fails with any seed has no results, because a mean over fewer seeds would be of another test.
        Its later seeds and its shuffled control are not run.
        """
        # Labels that come to the same options share their stored runs.
        ids = {spec.label: self.cache.path(task, spec).name if self.cache else spec.label for spec in specs}
        distinct = {ids[spec.label]: spec for spec in specs}.values()
        runs = [spec._replace(seed=seed) for seed, spec in product(seeds, distinct)]
        results = {(ids[run.label], run.seed): self.cache.read(task, run) if self.cache else None for run in runs}
        missing, reasons = [run for run in runs if results[ids[run.label], run.seed] is None], dict[str, str]()

        def has_failed(run: RunSpec) -> bool:
            return ids[run.label] in reasons or ids[str(run.model)] in reasons

        def to_run() -> Iterator[RunSpec]:
            for run in missing:
                if not has_failed(run):
                    if not self.workers.remote:
                        self.announce(f"Fitting {run.label}, seed {run.seed}...")
                    yield run

        for number, (run, outcome) in enumerate(self.run(task, to_run()), start=1):
            if isinstance(outcome, RunResult):
                results[ids[run.label], run.seed] = self.cache.write(task, run, outcome) if self.cache else outcome
            elif not has_failed(run):
                reasons[ids[run.label]] = outcome.reason
            news = f"{outcome.seconds:.0f} s" if isinstance(outcome, RunResult) else f"failed: {outcome.reason}"
            self.announce(f"Run {number} of {len(missing)}: {run.label}, seed {run.seed}: {news}")

        finished = {}
        for spec in specs:
            if not has_failed(spec):
                by_seed = {seed: result for seed in seeds if (result := results[ids[spec.label], seed])}
                finished[spec.label] = ModelRuns(spec.model, by_seed, spec.shuffled)
        return finished, {label: reasons[each] for label, each in ids.items() if each in reasons}


@cache
def versions() -> dict[str, str]:
    found = {"warmstart": __version__, "python": platform.python_version()}
    for name in LIBRARIES:
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found


def _attempt(task: EvaluationTask, spec: RunSpec) -> RunResult | RunFailure:
    started = time.perf_counter()
    try:
        result = task.run(spec)
    except Exception as error:
        return RunFailure(_explain(error), time.perf_counter() - started)
    environment = {"threads": thread_count(), "device": task.device, "versions": versions()}
    return replace(result, seconds=time.perf_counter() - started, environment=environment)


def _explain(error: Exception) -> str:
    """Return one line about a failed run, whose error may come from anybody's code."""
    # Compiled libraries wrap Ctrl-C in errors of their own, and it is no failure of the model.
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        cause = cause.__context__
    if isinstance(error, WarmstartError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of memory. Use less data, or a smaller dim or batch_size."
    return f"{type(error).__name__}: {error}. Fit that model alone to see where."
