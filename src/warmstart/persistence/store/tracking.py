"""Records of the service's answers and of what they led to. A person is named in them only by a digest."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sql

from warmstart.events import ERASURE, IMPRESSION, INTERACTION, RETRY_DAYS, digest, now, retained_since
from warmstart.persistence.store.store import Store
from warmstart.persistence.store.tables import ANSWERS, EVENTS, OUTCOMES

SHOWN, CLICKED, CONVERTED = range(3)
_CHUNK, _DELETED_AT_ONCE = 2000, 5000


class AnswerRecord(NamedTuple):
    request_id: str
    time: int
    person: str | None
    model_id: str
    basis: str
    newcomer: bool
    holdout: bool | None
    """It is None for an answer that was in no experiment."""


class Outcome(NamedTuple):
    request_id: str
    level: int
    person: str


def record_answers(store: Store, answers: Sequence[AnswerRecord]) -> None:
    _insert(store, ANSWERS, [each._asdict() for each in answers])


def record_outcomes(store: Store, outcomes: Collection[Outcome]) -> None:
    _insert(store, OUTCOMES, [each._asdict() | {"time": now()} for each in outcomes])


def _insert(store: Store, table: sql.Table, rows: list[dict[str, Any]]) -> None:
    """Nothing is recorded of somebody who was erased lately, since it may be from before that, or sent again."""
    for start in range(0, len(rows), _CHUNK):
        chunk = [row | {"person": row["person"] and digest(row["person"])} for row in rows[start : start + _CHUNK]]
        is_about = EVENTS.c.subject.in_({row["person"] for row in chunk} - {None}) & (EVENTS.c.kind == ERASURE)
        lately = sql.select(EVENTS.c.subject).where(is_about, EVENTS.c.time > now() - RETRY_DAYS * 86400 * 10**6)
        with store.exclusive() as connection:
            erased = set(connection.scalars(lately))
            if kept := [row for row in chunk if row["person"] not in erased]:
                connection.execute(store.insert(table).on_conflict_do_nothing(), kept)


def delete_expired(store: Store) -> None:
    """It goes in small steps, so that no other write waits long."""
    since = retained_since()
    expired = (EVENTS.c.kind == IMPRESSION) & (EVENTS.c.time <= since)
    for table, condition in (
        (ANSWERS, ANSWERS.c.time <= since),
        (OUTCOMES, OUTCOMES.c.time <= since),
        (EVENTS, expired),
    ):
        key = list(table.primary_key)
        while True:
            with store.database.connection() as connection:
                rows = connection.execute(sql.select(*key).where(condition).limit(_DELETED_AT_ONCE)).mappings().all()
            if not rows:
                break
            with store.exclusive() as connection:
                connection.execute(
                    table.delete().where(*(each == sql.bindparam(each.name) for each in key)), [*map(dict, rows)]
                )


class Tallies:
    """These are sums over the answers since some time."""

    def __init__(self, connection: sql.Connection, since: int) -> None:
        self._connection, self._since = connection, since
        best = sql.select(OUTCOMES.c.request_id, sql.func.max(OUTCOMES.c.level).label("level"))
        levels = best.group_by(OUTCOMES.c.request_id).subquery()
        self._joined = ANSWERS.outerjoin(levels, levels.c.request_id == ANSWERS.c.request_id)
        self._counts = [
            sql.func.count().label("answers"),
            *(
                sql.func.count(sql.case((levels.c.level >= level, 1))).label(name)
                for name, level in (("shown", SHOWN), ("clicked", CLICKED), ("converted", CONVERTED))
            ),
        ]

    def by_group(self) -> list[dict[str, Any]]:
        is_held_out = sql.func.coalesce(ANSWERS.c.holdout, sql.false()).label("holdout")
        return self._rows(self._grouped(ANSWERS.c.model_id, ANSWERS.c.basis, ANSWERS.c.newcomer, is_held_out))

    def by_arm(self, newcomer: bool | None) -> dict[bool, dict[str, Any]]:
        """Each arm has the sums over its people of their counts, and of the products that a variance needs."""
        query = self._grouped(ANSWERS.c.person, ANSWERS.c.holdout).where(ANSWERS.c.holdout.is_not(None))
        own = (query if newcomer is None else query.where(ANSWERS.c.newcomer == newcomer)).subquery().c
        terms = {"answers": own.answers, "answers_squared": own.answers * own.answers}
        for name in ("clicked", "converted"):
            terms |= {
                name: own[name],
                f"{name}_squared": own[name] * own[name],
                f"{name}_crossed": own[name] * own.answers,
            }
        sums = (sql.cast(sql.func.sum(term), sql.BigInteger).label(name) for name, term in terms.items())
        rows = self._rows(sql.select(own.holdout, sql.func.count().label("users"), *sums).group_by(own.holdout))
        return {bool(row["holdout"]): row for row in rows}

    def earliest(self) -> int | None:
        """It is the time of the first answer or interaction."""
        firsts = (
            self._connection.scalar(sql.select(sql.func.min(table.c.time)).where(table.c.time >= self._since, *more))
            for table, *more in ((ANSWERS,), (EVENTS, EVENTS.c.kind == INTERACTION))
        )
        return min(filter(None, firsts), default=None)

    def over_time(self, width: int) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
        """Return the answers by basis, and the interactions, in each bucket of this many microseconds."""

        def bucket(table: sql.Table) -> sql.Label[Any]:
            return (table.c.time // sql.literal_column(str(width), sql.BigInteger)).label("bucket")

        events = sql.select(own := bucket(EVENTS), sql.func.count().label("events")).group_by(own)
        answers = self._grouped(bucket(ANSWERS), ANSWERS.c.basis, ANSWERS.c.holdout)
        return self._rows(answers), self._rows(events.where(EVENTS.c.kind == INTERACTION, EVENTS.c.time >= self._since))

    def _grouped(self, *keys: sql.ColumnElement[Any]) -> sql.Select[Any]:
        chosen = sql.select(*keys, *self._counts).select_from(self._joined)
        return chosen.where(ANSWERS.c.time >= self._since).group_by(*keys)

    def _rows(self, query: sql.Executable) -> list[dict[str, Any]]:
        return [*map(dict, self._connection.execute(query).mappings())]
