"""One refit, in a process of its own: fit, compare with the model in use on later events, and publish."""

import multiprocessing
import os
import signal
import threading
import warnings
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from warmstart import saving
from warmstart.errors import WarmstartError
from warmstart.evaluation.backtest import FEWEST_USERS, TooFewUsersError, backtest
from warmstart.events import INTERACTION, Event
from warmstart.models.fitting import Descent, FittedModel
from warmstart.persistence import modelfile
from warmstart.persistence.store.refits import CAUGHT_UP, FAILED, WORSE, Refit, RefitLog
from warmstart.persistence.store.store import Store
from warmstart.recommender import Recommender
from warmstart.serving.settings import ServiceSettings

NICENESS = 10
HELD_BACK_SHARE, MOST_HELD_BACK = 0.15, 20_000
"""The latest of the new interactions are kept out of the fit, to compare on. The served model follows them anyway."""


def candidate_file(settings: ServiceSettings, number: int) -> Path:
    return settings.folder / f"refit-{number}"


def run_refit(settings: ServiceSettings, refit: Refit, missed: int | None) -> None:
    """With the number of a refit that this machine has `missed`, the result stands in for that one, here alone."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if hasattr(os, "nice"):
        os.nice(NICENESS)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    warnings.simplefilter("ignore")
    store = Store(settings.store, create=False)
    try:
        _refit(settings, refit, store, missed)
    except Exception as error:
        RefitLog(store).end(
            refit.number, FAILED, {"cause": str(error) if isinstance(error, WarmstartError) else repr(error)}
        )


def _refit(settings: ServiceSettings, refit: Refit, store: Store, missed: int | None = None) -> None:
    manifest, arrays = modelfile.read(settings.folder / refit.old_model)
    serving = saving.restore(settings.path, manifest, arrays, saving.unless_built_in(manifest, settings.own_model))
    model = Recommender(replace(serving, descent=Descent(refit.lineage, missed or refit.number)))
    log, file = RefitLog(store), candidate_file(settings, missed or refit.number)
    (before := model.state).follow(store, adopt=False)
    if missed:
        model.refit().save(file)
        log.end(refit.number, CAUGHT_UP, {"cause": f"One machine had missed refit {missed}."})
        return
    until = _last_fitted_time(store.since(manifest["store_revision"] or 0)[1])
    model.refit(until=None if until is None else datetime.fromtimestamp(0, UTC) + timedelta(microseconds=until))
    is_worse, details = _compared(serving, model.fitted, before.events_and_erased()[0])
    details["interactions"] = int(model.fitted.data.interactions.nnz)
    if is_worse:
        log.end(refit.number, WORSE, details)
        return
    model.save(file)
    saved = modelfile.read_model(file)[0]
    log.publish(refit, file, saved["model_id"], saved["store_revision"], details)


def _last_fitted_time(new: Sequence[Event]) -> int | None:
    """It is None if too few people would be left to compare on, or too little to learn from."""
    acts = sorted((event.time, event.subject) for event in new if event.kind == INTERACTION and not event.removed)
    if not acts:
        return None
    first_held = acts[-max(1, min(MOST_HELD_BACK, int(HELD_BACK_SHARE * len(acts))))][0]
    held = [user for time, user in acts if time >= first_held]
    return first_held - 1 if len(set(held)) >= FEWEST_USERS and 2 * len(held) <= len(acts) else None


def _compared(serving: FittedModel, candidate: FittedModel, events: Sequence[Event]) -> tuple[bool, dict[str, Any]]:
    try:
        result = backtest([serving, candidate], events)
    except TooFewUsersError:
        return False, {"cause": "Too few later events to tell, so more data wins."}
    old, new = result.ndcg
    cause = f"NDCG@10 {new:.4f} against {old:.4f} on later events of {result.users:,} users (p = {result.p:.3f})."
    return result.is_worse, {"cause": cause, "old_ndcg": old, "new_ndcg": new, "users": result.users}


def _end_with_parent() -> None:
    if (parent := multiprocessing.parent_process()) is not None:
        parent.join()
        os._exit(1)
