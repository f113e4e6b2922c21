"""The first process decides when to refit, watches the job, and takes over what any machine's job has published."""

import multiprocessing
import time
from contextlib import suppress
from itertools import takewhile
from multiprocessing.process import BaseProcess

from warmstart.errors import StoreError, WarmstartError
from warmstart.events import now
from warmstart.persistence import previous
from warmstart.persistence.store.refits import FAILED, ROLLED_BACK, RUNNING, SWAPPED, Growth, Refit, RefitLog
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
        self._handled: set[tuple[int, str]] = set()
        self._awaited: tuple[str, float] = "", 0.0
        """This model's file has been replaced, and until this time the watcher is given to swap it."""

    def step(self) -> None:
        with suppress(StoreError):
            self._watch_job()
            manifest = self._watcher.manifest
            refits = self._log.latest(manifest.get("lineage", manifest["model_id"]))
            self._follow(refits)
            if refits and refits[0].verdict == RUNNING:
                self._watch_other(refits[0])
            elif self._job is None and not self._is_swapping and self._is_due(refits):
                self._start(manifest.get("lineage", manifest["model_id"]), refits[0].number if refits else None)

    def stop(self) -> None:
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
                tell = LOG.info if each.verdict == SWAPPED else LOG.warning
                tell("Refit %s: %s. %s", number, each.verdict, each.details.get("cause", ""))
                if each.verdict != SWAPPED:
                    candidate_file(self._settings, number).unlink(missing_ok=True)

    def _watch_other(self, refit: Refit) -> None:
        """Silence is timed on this machine's clock, since another's may differ."""
        if self._heard[0] != (sign := (refit.number, refit.heartbeat)):
            self._heard = sign, time.monotonic()
        elif time.monotonic() - self._heard[1] > SILENT_SECONDS:
            self._log.end(refit.number, FAILED, {"cause": "Its service ended, or lost the store."})

    def _follow(self, refits: list[Refit]) -> None:
        """Each verdict is acted on once, so a file that somebody puts at the model's path afterwards stays."""
        manifest, path = self._watcher.manifest, self._settings.path
        latest = next((each for each in refits if each.new_model is not None), None)
        if latest is None or (latest.number, latest.verdict) in self._handled or self._is_swapping:
            return
        file, is_replaced = candidate_file(self._settings, latest.number), False
        try:
            if latest.verdict == ROLLED_BACK and latest.new_model == manifest["model_id"]:
                is_replaced = not previous.previous_file(path).exists() or bool(previous.roll_back(path))
            elif latest.verdict == SWAPPED and latest.number > manifest.get("refit", 0):
                is_replaced = file.exists() or self._log.fetch(latest.number, file)
                if is_replaced:
                    previous.install(file, path)
        except StoreError:
            raise
        except (WarmstartError, OSError) as error:
            LOG.warning(
                "Model %s goes on serving, since refit %s cannot be used: %s",
                manifest["model_id"],
                latest.number,
                error,
            )
            is_replaced = False
        finally:
            file.unlink(missing_ok=True)
        self._handled.add((latest.number, latest.verdict))
        if is_replaced:
            self._awaited = manifest["model_id"], time.monotonic() + SWAP_SECONDS

    def _is_due(self, refits: list[Refit]) -> bool:
        manifest, failures = self._watcher.manifest, [*takewhile(lambda each: each.verdict == FAILED, refits)]
        pause = min(LAST_RETRY_SECONDS, FIRST_RETRY_SECONDS * 2 ** (len(failures) - 1))
        if failures and now() - failures[0].heartbeat < pause * 10**6:
            return False
        # A refit that this machine has missed does not count, so that it catches up by one of its own.
        last = next(iter(refits[len(failures) :]), None)
        if last is not None and last.verdict == SWAPPED and last.number > manifest.get("refit", 0):
            last = None
        since = (manifest["store_revision"] or 0) if last is None else last.revision
        if self._growth[0] != since:
            self._growth = since, Growth(since, 0, 0)
        self._growth = since, (growth := self._log.growth(self._growth[1]))
        age = time.time() - (self._settings.path.stat().st_mtime if last is None else last.heartbeat / 1e6)
        has_grown = growth.interactions >= max(FEWEST_NEW, GROWTH_SHARE * manifest["data"]["interactions"])
        if self._policy.seconds is None and has_grown:
            return True
        return growth.events > 0 and age >= (self._policy.seconds or MAX_AGE_SECONDS)

    def _start(self, lineage: str, after: int | None) -> None:
        if (number := self._log.claim(lineage, after, self._watcher.model_id, self._growth[1].revision)) is not None:
            refit = next(each for each in self._log.latest(lineage) if each.number == number)
            process = multiprocessing.get_context("spawn").Process(target=run_refit, args=(self._settings, refit))
            process.start()
            self._job = number, process
            LOG.info(
                "Refit %s has begun in process %s, after %s new interactions.",
                number,
                process.pid,
                self._growth[1].interactions,
            )
