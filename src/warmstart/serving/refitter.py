"""The first process decides when to refit, watches the job, and takes over what any machine's job has published."""

import multiprocessing
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from multiprocessing.process import BaseProcess

from warmstart.errors import StoreError, WarmstartError
from warmstart.events import now
from warmstart.models.fitting import Descent
from warmstart.persistence import modelfile, previous
from warmstart.persistence.store.refits import CAUGHT_UP, FAILED, ROLLED_BACK, RUNNING, SWAPPED, Growth, Refit, RefitLog
from warmstart.serving.refit_job import candidate_file, run_refit
from warmstart.serving.reload import ModelWatcher
from warmstart.serving.repeating import LOG
from warmstart.serving.settings import RefitPolicy, ServiceSettings

FEWEST_NEW, GROWTH_SHARE, MAX_AGE_SECONDS = 500, 0.25, 86400
"""`auto` refits after so many interactions, if they are this share of those fitted, or at this age after any event."""
SILENT_SECONDS = 30
"""A refit whose service gives no sign of life for so long has failed."""
FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 15, 6 * 3600
SWAP_SECONDS = 120


class Refitter:
    def __init__(self, settings: ServiceSettings, policy: RefitPolicy, watcher: ModelWatcher) -> None:
        self._settings, self._policy, self._watcher, self._log = settings, policy, watcher, RefitLog(watcher.store)
        self._job: tuple[int, BaseProcess] | None = None
        self._growth = -1, Growth(0, 0, 0)
        """It is counted from the revision that stands before it."""
        self._heard: tuple[tuple[int, int], float] = (0, 0), 0.0
        self._given_up: set[int] = set()
        """These refits could not be installed or rolled back here."""
        self._awaited: tuple[str, float] = "", 0.0
        """This model's file has been replaced, and until this time the watcher is given to swap it."""

    def step(self) -> None:
        """Without a policy of refitting, it still follows a roll-back."""
        descent = Descent.of(self._watcher.manifest)
        if not (self._policy.is_on or descent.refit):
            return
        with suppress(StoreError):
            self._watch_job()
            refits = self._log.latest(descent.lineage)
            if refits and refits[0].verdict == RUNNING:
                self._watch_other(refits[0])
            if self._is_swapping or self._follows_roll_back(refits, descent) or not self._policy.is_on:
                return
            missed = self._missed(refits, descent)
            if missed is not None and self._installs(missed):
                return
            is_free = self._job is None and not (refits and refits[0].verdict == RUNNING) and not _is_pausing(refits)
            if is_free and (self._is_due(refits) or missed is not None):
                self._start(descent, refits[0].number if refits else None, missed)

    def close(self) -> None:
        if self._job is not None:
            number, process = self._job
            process.kill()
            with suppress(StoreError):
                self._log.end(number, FAILED, {"cause": "The service was stopped."})

    @property
    def _is_swapping(self) -> bool:
        return self._awaited[0] == self._watcher.model_id and time.monotonic() < self._awaited[1]

    def _watch_job(self) -> None:
        if self._job is None:
            return
        number, process = self._job
        if (status := process.exitcode) is None:
            if not self._log.beat(number):
                process.join(SILENT_SECONDS)
                process.kill()
            return
        cause = f"The fit was killed by signal {-status}, perhaps for lack of memory." if status < 0 else None
        self._log.end(number, FAILED, {"cause": cause or f"The fit ended with status {status}."})
        self._job = None
        for each in self._log.latest():
            if each.number == number:
                tell = LOG.info if each.verdict in (SWAPPED, CAUGHT_UP) else LOG.warning
                tell("Refit %s: %s. %s", number, each.verdict, each.details.get("cause", ""))
                if each.verdict != SWAPPED:
                    candidate_file(self._settings, number).unlink(missing_ok=True)

    def _watch_other(self, refit: Refit) -> None:
        """Silence is timed on this machine's clock, since another's may differ."""
        if self._heard[0] != (sign := (refit.number, refit.heartbeat)):
            self._heard = sign, time.monotonic()
        elif time.monotonic() - self._heard[1] > SILENT_SECONDS:
            self._log.end(refit.number, FAILED, {"cause": "Its service ended, or lost the store."})

    def _follows_roll_back(self, refits: list[Refit], descent: Descent) -> bool:
        is_undone = any(each.number == descent.refit and each.verdict == ROLLED_BACK for each in refits)
        if not is_undone or descent.refit in self._given_up:
            return False
        path = self._settings.path
        with self._replacing(descent.refit):
            # On the machine where the command ran, the file is back already.
            if Descent.of(modelfile.read_model(path)[0]) == descent:
                previous.roll_back(path)
        return True

    def _missed(self, refits: list[Refit], descent: Descent) -> int | None:
        """Return the number of the refit in use, if it is newer than this model and nobody has chosen this one."""
        path, latest = self._settings.path, next((each for each in refits if each.verdict == SWAPPED), None)
        if latest is None or latest.number <= descent.refit or latest.number in self._given_up:
            return None
        is_chosen = previous.previous_file(path).exists() and path.stat().st_mtime > latest.heartbeat / 1e6
        return None if is_chosen and not candidate_file(self._settings, latest.number).exists() else latest.number

    def _installs(self, number: int) -> bool:
        file = candidate_file(self._settings, number)
        if self._job is not None:
            return False
        try:
            if is_there := file.exists() or self._log.fetch(number, file):
                with self._replacing(number):
                    previous.install(file, self._settings.path)
            return is_there
        finally:
            file.unlink(missing_ok=True)

    @contextmanager
    def _replacing(self, number: int) -> Iterator[None]:
        model_id = self._watcher.model_id
        try:
            yield
            self._awaited = model_id, time.monotonic() + SWAP_SECONDS
        except (WarmstartError, OSError) as error:
            LOG.warning("Model %s goes on serving, since its file cannot follow refit %s: %s", model_id, number, error)
            self._given_up.add(number)

    def _is_due(self, refits: list[Refit]) -> bool:
        manifest = self._watcher.manifest
        last = next((each for each in refits if each.verdict not in (FAILED, CAUGHT_UP)), None)
        since = (manifest["store_revision"] or 0) if last is None else last.revision
        if self._growth[0] != since:
            self._growth = since, Growth(since, 0, 0)
        self._growth = since, (growth := self._log.growth(self._growth[1]))
        age = time.time() - (self._settings.path.stat().st_mtime if last is None else last.heartbeat / 1e6)
        has_grown = growth.interactions >= max(FEWEST_NEW, GROWTH_SHARE * manifest["data"]["interactions"])
        if self._policy.seconds is None and has_grown:
            return True
        return growth.events > 0 and age >= (self._policy.seconds or MAX_AGE_SECONDS)

    def _start(self, descent: Descent, after: int | None, missed: int | None) -> None:
        growth = self._growth[1]
        refit = self._log.claim(descent.lineage, after, self._watcher.model_id, growth.revision, descent.refit)
        if refit is not None:
            context = multiprocessing.get_context("spawn")
            (process := context.Process(target=run_refit, args=(self._settings, refit, missed))).start()
            self._job = refit.number, process
            LOG.info("Refit %s has begun in process %s.", refit.number, process.pid)


def _is_pausing(refits: list[Refit]) -> bool:
    failures = [*takewhile(lambda each: each.verdict == FAILED, refits)]
    pause = min(LAST_RETRY_SECONDS, FIRST_RETRY_SECONDS * 2 ** (len(failures) - 1))
    return bool(failures) and now() - failures[0].heartbeat < pause * 10**6
