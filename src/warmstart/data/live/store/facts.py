"""Writing facts to a database, and following what others write."""

import os
import weakref
from collections.abc import Iterator, Sequence
from contextlib import suppress
from sys import intern

import sqlalchemy as sql
from sqlalchemy.dialects import postgresql, sqlite

from warmstart.data.live.ledger import ERASURE, FRIENDSHIP, PERSONAL, Fact, Ledger
from warmstart.data.live.store.database import LOCK_SECONDS, Database
from warmstart.errors import StoreError

TABLES = sql.MetaData()
FACTS = sql.Table(
    "warmstart_facts",
    TABLES,
    sql.Column("subject", sql.Text, primary_key=True),
    sql.Column("kind", sql.Text, primary_key=True),
    sql.Column("object", sql.Text, primary_key=True, index=True),
    sql.Column("time", sql.BigInteger, nullable=False),
    sql.Column("removed", sql.Boolean, nullable=False),
    sql.Column("value", sql.Text, nullable=False),
    sql.Column("revision", sql.BigInteger, nullable=False, index=True),
)
# One row. A write raises it first and holds its lock to the end, so revisions commit in order, as a sequence's do not.
CLOCK = sql.Table("warmstart_clock", TABLES, sql.Column("revision", sql.BigInteger, nullable=False))

_ALL = sql.select(*(FACTS.c[name] for name in Fact._fields))
_REVISION, _TICK = sql.select(CLOCK.c.revision), CLOCK.update().values(revision=CLOCK.c.revision + 1)
# A writer that freezes must not hold the clock for ever.
_POSTGRES_WAITS = sql.select(
    sql.func.set_config("lock_timeout", f"{LOCK_SECONDS}s", True),
    sql.func.set_config("idle_in_transaction_session_timeout", "60s", True),
)
_CHUNK = 2000


class Store:
    def __init__(self, location: str | os.PathLike[str], *, create: bool) -> None:
        self._database = Database(location, create)
        self.location, self.name = location, self._database.name
        weakref.finalize(self, self._database.engine.dispose)
        insert = sqlite.insert(FACTS) if self._database.is_sqlite else postgresql.insert(FACTS)
        changed = {column.name: insert.excluded[column.name] for column in FACTS.c if not column.primary_key}
        self._upsert = insert.on_conflict_do_update(index_elements=FACTS.primary_key, set_=changed)

    def since(self, seen: int) -> tuple[int, list[Fact]]:
        """The latest revision, and the facts that were written after revision `seen`."""
        with self._database.connection() as connection:
            latest = connection.execute(_REVISION).scalar_one()
            if latest == seen:
                return latest, []
            # A store that was restored from a backup has gone back in time.
            return latest, list(_facts(connection, FACTS.c.revision > (seen if seen < latest else 0)))

    def lacks(self, facts: Sequence[Fact]) -> list[Fact]:
        with self._database.connection() as connection:
            return list(filter(Ledger(_bearing_on(connection, facts)).apply, facts))

    def write(self, facts: Sequence[Fact]) -> list[Fact]:
        """Commit all of them or none. Returns those that changed anything, with their times."""
        with self._database.connection() as connection:
            if not self._database.is_sqlite:
                connection.execute(_POSTGRES_WAITS)
            connection.execute(_TICK)
            ledger = Ledger(_bearing_on(connection, facts))
            changes = [fact for fact in ledger.dated(facts) if ledger.apply(fact)]
            revision = connection.execute(_REVISION).scalar_one()
            if rows := {fact[:3]: {**fact._asdict(), "revision": revision} for fact in changes}:
                connection.execute(self._upsert, list(rows.values()))
            erased = [fact for fact in changes if fact.kind == ERASURE]
            for fact in erased:
                connection.execute(FACTS.delete().where(_naming([fact.subject]), FACTS.c.time <= fact.time))
        if erased and self._database.is_sqlite:
            # The log holds old pages. The erasure stands even if it cannot be emptied now.
            with suppress(StoreError), self._database.connection() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
        return changes


def _bearing_on(connection: sql.Connection, facts: Sequence[Fact]) -> Iterator[Fact]:
    """At least all the stored facts that could overrule these, or that these could erase."""
    for start in range(0, len(facts), _CHUNK):
        chunk = facts[start : start + _CHUNK]
        subjects = {id_ for fact in chunk for id_ in (fact.subject, *fact.people)}
        objects = {"", *(id_ for fact in chunk for id_ in (fact.object, *fact.people))}
        # The concatenation keeps the planner off the objects' index, where a popular item has very many rows.
        yield from _facts(connection, FACTS.c.subject.in_(subjects) & FACTS.c.object.concat("").in_(objects))
        if erased := [fact.subject for fact in chunk if fact.kind == ERASURE]:
            yield from _facts(connection, _naming(erased))


def _naming(users: Sequence[str]) -> sql.ColumnElement[bool]:
    own = FACTS.c.subject.in_(users) & FACTS.c.kind.in_(PERSONAL)
    return own | (FACTS.c.object.in_(users) & (FACTS.c.kind == FRIENDSHIP))


def _facts(connection: sql.Connection, condition: sql.ColumnElement[bool]) -> Iterator[Fact]:
    for kind, subject, object_, time, removed, value in connection.execute(_ALL.where(condition)):
        yield Fact(intern(kind), intern(subject), intern(object_), time, removed, value)
