"""The store's record of refits, by which the services that share it run one at a time, and all get its result."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import sqlalchemy as sql

from warmstart.events import ERASURE, IMPRESSION, INTERACTION, now
from warmstart.persistence.store.store import Store
from warmstart.persistence.store.tables import CLOCK, EVENTS, MODEL_PARTS, REFITS

RUNNING, SWAPPED, WORSE, FAILED, ROLLED_BACK = "running", "swapped", "worse", "failed", "rolled back"
CAUGHT_UP = "caught up"
"""A machine had missed the refit in use, and fitted a model for itself alone."""
PART_BYTES = 8 * 2**20


class Refit(NamedTuple):
    number: int
    lineage: str
    """It is the ID of the model file from which the refits descend. Other models may share the store."""
    revision: int
    """The store had come so far when the refit began."""
    started: int
    heartbeat: int
    """It is the time of its latest sign of life, or of its end."""
    verdict: str
    old_model: str
    new_model: str | None
    details: dict[str, Any]


class Growth(NamedTuple):
    revision: int
    interactions: int
    events: int
    """This counts all that a fit reads."""


class RefitLog:
    def __init__(self, store: Store) -> None:
        self._store = store

    def latest(self, lineage: str | None = None, count: int = 50) -> list[Refit]:
        """The newest is first."""
        query = REFITS.select().order_by(REFITS.c.number.desc()).limit(count)
        with self._store.database.connection() as connection:
            rows = connection.execute(query if lineage is None else query.where(REFITS.c.lineage == lineage)).all()
        return [Refit(*row)._replace(details=json.loads(row.details)) for row in rows]

    def growth(self, before: Growth) -> Growth:
        """Add what has been written since."""
        with self._store.database.connection() as connection:
            latest = connection.execute(sql.select(CLOCK.c.latest)).scalar_one()
            is_new = EVENTS.c.revision.between(before.revision + 1, latest) & (EVENTS.c.kind != IMPRESSION)
            counts = sql.select(sql.func.count(sql.case((EVENTS.c.kind == INTERACTION, 1))), sql.func.count())
            interactions, events = connection.execute(counts.where(is_new)).one()
        return Growth(latest, before.interactions + interactions, before.events + events)

    def claim(self, lineage: str, after: int | None, model_id: str, revision: int, above: int = 0) -> Refit | None:
        """Begin a refit, unless one has begun since the number `after`. Its number is over `above` in any store."""
        with self._store.exclusive() as connection:
            highest = sql.select(sql.func.max(REFITS.c.number))
            if connection.scalar(highest.where(REFITS.c.lineage == lineage)) != after:
                return None
            number = max(connection.scalar(highest) or 0, above) + 1
            row = Refit(number, lineage, revision, now(), now(), RUNNING, model_id, None, {})
            connection.execute(REFITS.insert(), row._asdict() | {"details": "{}"})
        return row

    def beat(self, number: int) -> bool:
        """Return whether the refit is still held to be running."""
        with self._store.database.connection() as connection:
            return _update(connection, number)

    def end(self, number: int, verdict: str, details: Mapping[str, Any]) -> bool:
        """Return False if it had ended already."""
        with self._store.database.connection() as connection:
            return _update(connection, number, verdict=verdict, details=json.dumps(details))

    def publish(self, refit: Refit, file: Path, model_id: str, revision: int, details: Mapping[str, Any]) -> None:
        """The file stays out of the store if somebody has been erased since `revision`, at which it was written."""
        # No lock is held while the file is copied, and an erasure meanwhile is caught at the end.
        with file.open("rb") as content:
            for position, part in enumerate(iter(lambda: content.read(PART_BYTES), b"")):
                with self._store.database.connection() as connection:
                    connection.execute(
                        MODEL_PARTS.insert(), {"number": refit.number, "position": position, "content": part}
                    )
        with self._store.exclusive() as connection:
            erasure = sql.select(EVENTS.c.kind).where(EVENTS.c.revision > revision, EVENTS.c.kind == ERASURE).limit(1)
            is_own = _update(connection, refit.number, verdict=SWAPPED, new_model=model_id, details=json.dumps(details))
            is_kept = is_own and connection.scalar(erasure) is None
            numbers = sql.select(REFITS.c.number).where(REFITS.c.lineage == refit.lineage)
            older = numbers.where(REFITS.c.number <= refit.number - is_kept)
            connection.execute(MODEL_PARTS.delete().where(MODEL_PARTS.c.number.in_(older)))
        self._store.database.empty_log(0)

    def fetch(self, number: int, file: Path) -> bool:
        """Return False if the store no longer has that refit's model."""
        with self._store.database.connection() as connection, file.open("wb") as content:
            parts = sql.select(MODEL_PARTS.c.content).where(MODEL_PARTS.c.number == number)
            content.writelines(
                connection.scalars(parts.order_by(MODEL_PARTS.c.position).execution_options(yield_per=1))
            )
            return content.tell() > 0

    def roll_back(self, lineage: str, number: int) -> None:
        with self._store.exclusive() as connection:
            is_that = (REFITS.c.lineage == lineage) & (REFITS.c.number == number) & (REFITS.c.verdict == SWAPPED)
            parts = MODEL_PARTS.c.number.in_(sql.select(REFITS.c.number).where(is_that))
            connection.execute(MODEL_PARTS.delete().where(parts))
            connection.execute(REFITS.update().where(is_that).values(verdict=ROLLED_BACK, heartbeat=now()))


def _update(connection: sql.Connection, number: int, **values: object) -> bool:
    is_running = (REFITS.c.number == number) & (REFITS.c.verdict == RUNNING)
    return connection.execute(REFITS.update().where(is_running).values(heartbeat=now(), **values)).rowcount > 0
