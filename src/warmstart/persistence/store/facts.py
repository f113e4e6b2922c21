"""Writing facts to a database, and following what others write."""

import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from sys import intern

import sqlalchemy as sql
from sqlalchemy.dialects import postgresql, sqlite

from warmstart.errors import StoreError, WarmstartError
from warmstart.events import (
    EARLIEST,
    ERASURE,
    FRIENDSHIP,
    PERSONAL,
    PRIVATE,
    RETURN,
    Fact,
    Ledger,
    digest,
    now,
)
from warmstart.persistence.location import Location
from warmstart.persistence.store.database import LOCK_SECONDS, Database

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
CLOCK = sql.Table("warmstart_clock", TABLES, sql.Column("latest", sql.BigInteger, nullable=False))
# The earliest is the store's own. The others are those of the stores that it has replaced.
IDENTITIES = sql.Table(
    "warmstart_identities",
    TABLES,
    sql.Column("id", sql.Text, primary_key=True),
    sql.Column("since", sql.BigInteger, nullable=False),
)

_ALL = sql.select(*(FACTS.c[name] for name in Fact._fields))
_REVISION, _TICK = sql.select(CLOCK.c.latest), CLOCK.update().values(latest=CLOCK.c.latest + 1)
_DELETE = FACTS.delete().where(*(column == sql.bindparam(column.name) for column in FACTS.primary_key))
# A writer that freezes must not hold the clock for ever.
_POSTGRES_WAITS = sql.select(
    sql.func.set_config("lock_timeout", f"{LOCK_SECONDS}s", True),
    sql.func.set_config("idle_in_transaction_session_timeout", "60s", True),
)
_CHUNK = 2000


class Store:
    def __init__(self, location: Location, *, create: bool) -> None:
        self._database = Database(location, create)
        self.location, self.name = location, self._database.name
        weakref.finalize(self, self._database.engine.dispose)
        self._insert = sqlite.insert if self._database.is_sqlite else postgresql.insert
        insert = self._insert(FACTS)
        changed = {column.name: insert.excluded[column.name] for column in FACTS.c if not column.primary_key}
        self._upsert = insert.on_conflict_do_update(index_elements=FACTS.primary_key, set_=changed)
        with self._database.connection() as connection:
            identities = connection.execute(IDENTITIES.select().order_by(IDENTITIES.c.since)).all()
        self.id: str = identities[0].id
        self.opened: int = identities[0].since
        """When it was made, or migrated from version 1."""
        self.stands_for = {row.id for row in identities}

    def close(self) -> None:
        self._database.engine.dispose()

    def replace(self, identities: Iterable[str]) -> None:
        """From now on, the models that belong to those stores accept this one."""
        if rows := [{"id": id_, "since": max(now(), self.opened + 1)} for id_ in set(identities) - self.stands_for]:
            with self._database.connection() as connection:
                connection.execute(self._insert(IDENTITIES).on_conflict_do_nothing(), rows)
            self.stands_for |= {*identities}

    def since(self, seen: int, skipped: Collection[int] = ()) -> tuple[int, list[Fact]]:
        """The latest revision, and the facts that were written after revision `seen`."""
        if self._database.log_holds_erased:
            self._database.empty_log(0)
        with self._database.connection() as connection:
            latest = connection.execute(_REVISION).scalar_one()
            if latest == seen:
                return latest, []
            # A store that was restored from a backup has gone back in time.
            wanted = FACTS.c.revision > (seen if seen < latest else 0)
            if others := list(skipped):
                wanted &= FACTS.c.revision.not_in(others)
            return latest, list(_facts(connection, wanted))

    def lacks(self, facts: Sequence[Fact]) -> list[Fact]:
        """Those of a model file's facts that would change the store."""
        facts = [fact for fact in facts if fact.kind != RETURN]
        with self._database.connection() as connection:
            stored = Ledger(_bearing_on(connection, facts))
        # A version 1 file's mark stood whatever a store of that version said, so it counts from the store's migration.
        dated = (
            fact._replace(time=self.opened)
            if (fact.kind, fact.time) == (PRIVATE, EARLIEST) and not stored.erasure(fact.subject)
            else fact
            for fact in facts
        )
        return list(filter(stored.is_news, dated))

    def adopt(self, facts: Sequence[Fact]) -> None:
        """Write a model file's facts. Their erasures come without IDs, so those are searched for."""
        erased: list[str] = []
        if digests := {fact.subject for fact in facts if fact.kind == ERASURE}:
            users = sql.select(FACTS.c.subject).where(FACTS.c.kind.in_(PERSONAL))
            friends = sql.select(FACTS.c.object).where(FACTS.c.kind == FRIENDSHIP)
            with self._database.connection() as connection:
                erased = [user for user in connection.scalars(users.union(friends)) if digest(user) in digests]
        if facts:
            self.write(facts, erased)
        if erased:
            self.empty_log()

    def write(
        self, facts: Sequence[Fact], erased: Sequence[str] = (), announce: Callable[[int], object] | None = None
    ) -> list[Fact]:
        """Commit all of them or none. Returns those that changed anything, with their times.

        `erased` has the IDs behind their erasures. `announce` is told the revision before anybody can read it.
        """
        # A store cannot hold a NUL or half of a surrogate pair, so it has no rows of such a user.
        erased = [user for user in erased if "\0" not in user and user.encode(errors="replace").decode() == user]
        with self._database.connection() as connection:
            if not self._database.is_sqlite:
                connection.execute(_POSTGRES_WAITS)
            connection.execute(_TICK)
            ledger = Ledger(_bearing_on(connection, facts, erased))
            outcomes = [outcome for fact in ledger.dated(facts) if (outcome := ledger.apply(fact))]
            changes = [fact for fact, *_ in outcomes]
            revision = connection.execute(_REVISION).scalar_one()
            if rows := {fact[:3]: {**fact._asdict(), "revision": revision} for fact in changes}:
                connection.execute(self._upsert, list(rows.values()))
            if deleted := [old._asdict() for _, *olds in outcomes for old in olds]:
                connection.execute(_DELETE, deleted)
            if announce is not None:
                announce(revision)
        return changes

    def empty_log(self) -> None:
        if not self._database.empty_log(LOCK_SECONDS):
            raise StoreError(
                f"the erasure is in force, but a program that is reading {self.name} keeps the erased rows on the "
                "disk. Close that program, and send the erasure again."
            )

    def copy_to(self, target: "Store") -> None:
        """Fill an empty store with this one as it is at one moment, its identity included."""
        snapshot = {} if self._database.is_sqlite else {"isolation_level": "REPEATABLE READ"}
        with target._database.connection() as writing, self._database.connection(**snapshot) as reading:
            if self._database.is_sqlite:
                reading.exec_driver_sql("BEGIN")
            writing.execute(_TICK)
            if writing.execute(FACTS.select().limit(1)).first():
                raise WarmstartError(f"the store {target.name} holds events, which would be lost. Name an empty one.")
            for table in TABLES.sorted_tables:
                writing.execute(table.delete())
                for rows in reading.execute(table.select().execution_options(yield_per=_CHUNK)).mappings().partitions():
                    writing.execute(table.insert(), [dict(row) for row in rows])


def _bearing_on(connection: sql.Connection, facts: Sequence[Fact], erased: Sequence[str] = ()) -> Iterator[Fact]:
    """At least all the stored facts that could overrule these, or that these could erase."""
    for start in range(0, len(facts), _CHUNK):
        chunk = facts[start : start + _CHUNK]
        people = {digest(user): user for fact in chunk for user in fact.people}
        subjects = {*people, *people.values(), *(fact.subject for fact in chunk)}
        objects = {"", *people.values(), *(fact.object for fact in chunk)}
        # The concatenation keeps the planner off the objects' index, where a popular item has very many rows.
        found = list(_facts(connection, FACTS.c.subject.in_(subjects) & FACTS.c.object.concat("").in_(objects)))
        yield from found
        if returning := [people[fact.subject] for fact in found if fact.kind == ERASURE and fact.subject in people]:
            yield from _facts(connection, _naming(returning))
    for start in range(0, len(erased), _CHUNK):
        yield from _facts(connection, _naming(erased[start : start + _CHUNK]))


def _naming(users: Sequence[str]) -> sql.ColumnElement[bool]:
    own = FACTS.c.subject.in_(users) & FACTS.c.kind.in_(PERSONAL)
    return own | (FACTS.c.object.in_(users) & (FACTS.c.kind == FRIENDSHIP))


def _facts(connection: sql.Connection, condition: sql.ColumnElement[bool]) -> Iterator[Fact]:
    for kind, subject, object_, time, removed, value in connection.execute(_ALL.where(condition)):
        yield Fact(intern(kind), intern(subject), intern(object_), time, removed, value)
