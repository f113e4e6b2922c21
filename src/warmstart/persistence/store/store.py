"""Writing events to a database, and following what others write."""

import json
import secrets
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from sys import intern
from typing import Any

import sqlalchemy as sql
from sqlalchemy.dialects import postgresql, sqlite

from warmstart.errors import StoreError, WarmstartError
from warmstart.events import (
    BETWEEN_USERS,
    EARLIEST,
    ERASURE,
    MERGE,
    PERSONAL,
    PRIVATE,
    RETURN,
    Event,
    EventIndex,
    digest,
    now,
)
from warmstart.persistence.location import Location
from warmstart.persistence.store.database import LOCK_SECONDS, Database
from warmstart.persistence.store.tables import (
    ANSWERS,
    CLOCK,
    EVENTS,
    IDENTITIES,
    IS_OTHER,
    IS_TIE,
    MARKS,
    MODEL_PARTS,
    OUTCOMES,
    TABLES,
)

_ALL = sql.select(*(EVENTS.c[name] for name in Event._fields))
_INSERT = f"INSERT INTO {EVENTS.name} ({', '.join(EVENTS.c.keys())})"
_LATER_THAN = _ALL.where(EVENTS.c.revision > sql.bindparam("seen"))
_REVISION, _TICK = sql.select(CLOCK.c.latest), CLOCK.update().values(latest=CLOCK.c.latest + 1)
_HOLD = CLOCK.update().values(latest=CLOCK.c.latest)
_KEY, _LATER = ("subject", "kind", "object"), EVENTS.alias()
_DELETE = EVENTS.delete().where(*(EVENTS.c[name] == sql.bindparam(name) for name in (*_KEY, "time")))
_IS_LATEST = ~sql.exists().where(*(_LATER.c[name] == EVENTS.c[name] for name in _KEY), _LATER.c.time > EVENTS.c.time)
# A writer that freezes must not hold the clock for ever.
_POSTGRES_WAITS = sql.select(
    sql.func.set_config("lock_timeout", f"{LOCK_SECONDS}s", True),
    sql.func.set_config("idle_in_transaction_session_timeout", "60s", True),
)
_CHUNK = 2000


class Store:
    def __init__(self, location: Location, *, create: bool) -> None:
        self.database = Database(location, create)
        self.location, self.name = location, self.database.name
        weakref.finalize(self, self.database.engine.dispose)
        self.insert = sqlite.insert if self.database.is_sqlite else postgresql.insert
        with self.database.connection() as connection:
            identities = connection.execute(IDENTITIES.select().order_by(IDENTITIES.c.since)).all()
        self.id: str = identities[0].id
        self.opened: int = identities[0].since
        """When it was made, or migrated from version 1."""
        self.stands_for = {row.id for row in identities}

    def close(self) -> None:
        self.database.engine.dispose()

    def replace(self, identities: Iterable[str]) -> None:
        """From now on, the models that belong to those stores accept this one."""
        if rows := [{"id": id_, "since": max(now(), self.opened + 1)} for id_ in set(identities) - self.stands_for]:
            with self.database.connection() as connection:
                connection.execute(self.insert(IDENTITIES).on_conflict_do_nothing(), rows)
            self.stands_for |= {*identities}

    def since(self, seen: int, skipped: Collection[int] = ()) -> tuple[int, list[Event]]:
        """The latest revision, and the events that were written after revision `seen`."""
        if self.database.log_holds_erased:
            self.database.empty_log(0)
        with self.database.connection() as connection:
            latest = connection.execute(_REVISION).scalar_one()
            if latest == seen:
                return latest, []
            # A store that was restored from a backup has gone back in time.
            later = _LATER_THAN.where(EVENTS.c.revision.not_in(others)) if (others := list(skipped)) else _LATER_THAN
            return latest, _as_events(connection.execute(later, {"seen": seen if seen < latest else 0}))

    def other_events(self, revision: int) -> list[Event]:
        """All but the interactions, up to this revision."""
        with self.database.connection() as connection:
            return _events(connection, sql.and_(IS_OTHER, EVENTS.c.revision <= revision))

    def mark(self, revision: int) -> str | None:
        """Name this revision at random, since a store that is restored from a backup uses its numbers again.

        It is None if the store cannot be written to.
        """
        with suppress(StoreError), self.database.connection() as connection:
            row = {"revision": revision, "mark": secrets.token_hex(16)}
            connection.execute(self.insert(MARKS).on_conflict_do_nothing(), row)
            return str(connection.scalar(sql.select(MARKS.c.mark).where(MARKS.c.revision == revision)))
        return None

    def marked(self, mark: str) -> int:
        """Return the revision that has this mark, or 0."""
        with self.database.connection() as connection:
            return connection.scalar(sql.select(MARKS.c.revision).where(MARKS.c.mark == mark)) or 0

    def lacks(self, events: Sequence[Event]) -> list[Event]:
        """Those of a model file's events that would change the store."""
        events = [event for event in events if event.kind != RETURN]
        with self.database.connection() as connection:
            stored = _index_for(connection, events)
        # A version 1 file's mark stood whatever a store of that version said, so it counts from the store's migration.
        dated = (
            event._replace(time=self.opened)
            if (event.kind, event.time) == (PRIVATE, EARLIEST) and not stored.erasure(event.subject)
            else event
            for event in events
        )
        return list(filter(stored.accepts, dated))

    def adopt(self, events: Sequence[Event]) -> None:
        """Write a model file's events. Their erasures come without IDs, so those are searched for."""
        erased: list[str] = []
        if digests := {event.subject for event in events if event.kind == ERASURE}:
            users = sql.select(EVENTS.c.subject).where(EVENTS.c.kind.in_(PERSONAL))
            friends = sql.select(EVENTS.c.object).where(EVENTS.c.kind.in_(BETWEEN_USERS))
            with self.database.connection() as connection:
                erased = [user for user in connection.scalars(users.union(friends)) if digest(user) in digests]
        if events:
            self.write(events, erased)
        if erased:
            self.empty_log()

    def write(
        self, events: Sequence[Event], erased: Sequence[str] = (), announce: Callable[[int], object] | None = None
    ) -> list[Event]:
        """Commit all of them or none. Returns those that changed anything, with their times.

        `erased` has the IDs behind their erasures. `announce` is told the revision before anybody can read it.
        """
        # A store cannot hold a NUL or half of a surrogate pair, so it has no rows of such a user.
        erased = [user for user in erased if "\0" not in user and user.encode(errors="replace").decode() == user]
        with self.exclusive(_TICK) as connection:
            index, changes, dropped = _index_for(connection, events, erased), list[Event](), list[Event]()
            for event in index.dated(events):
                outcome = index.apply(event)
                changes += outcome.added
                dropped += outcome.dropped
            revision = connection.execute(_REVISION).scalar_one()
            if dropped:
                connection.execute(_DELETE, [event._asdict() for event in dropped])
            if kept := [event for event in changes if event in index] if dropped else changes:
                marks = ", ".join(["?" if self.database.is_sqlite else "%s"] * len(EVENTS.c))
                rows = [(revision, position, *event) for position, event in enumerate(kept)]
                # SQLAlchemy's own insert takes longer over each row than the database does.
                connection.exec_driver_sql(f"{_INSERT} VALUES ({marks})", rows)
            _erase_records(connection, [event.subject for event in changes if event.kind == ERASURE])
            if announce is not None:
                announce(revision)
        return changes

    @contextmanager
    def exclusive(self, lock: sql.Update = _HOLD) -> Iterator[sql.Connection]:
        """No other write runs beside this transaction."""
        with self.database.connection() as connection:
            if not self.database.is_sqlite:
                connection.execute(_POSTGRES_WAITS)
            connection.execute(lock)
            yield connection

    def empty_log(self) -> None:
        if not self.database.empty_log(LOCK_SECONDS):
            raise StoreError(
                f"the erasure is in force, but a program that is reading {self.name} keeps the erased rows on the "
                "disk. Close that program, and send the erasure again."
            )

    def copy_to(self, target: "Store") -> None:
        """Fill an empty store with this one as it is at one moment, its identity included."""
        snapshot = {} if self.database.is_sqlite else {"isolation_level": "REPEATABLE READ"}
        with target.database.connection() as writing, self.database.connection(**snapshot) as reading:
            if self.database.is_sqlite:
                reading.exec_driver_sql("BEGIN")
            writing.execute(_TICK)
            if writing.execute(EVENTS.select().limit(1)).first():
                raise WarmstartError(f"the store {target.name} holds events, which would be lost. Name an empty one.")
            for table in TABLES.sorted_tables:
                writing.execute(table.delete())
                if table is MODEL_PARTS:
                    continue
                for rows in reading.execute(table.select().execution_options(yield_per=_CHUNK)).mappings().partitions():
                    writing.execute(table.insert(), [dict(row) for row in rows])


def _erase_records(connection: sql.Connection, digests: Sequence[str]) -> None:
    """A refit that waits in the store for other machines holds these people too."""
    for start in range(0, len(digests), _CHUNK):
        theirs = OUTCOMES.c.person.in_(chunk := digests[start : start + _CHUNK])
        led_to = ANSWERS.c.request_id.in_(sql.select(OUTCOMES.c.request_id).where(theirs))
        for table, condition in ((ANSWERS, ANSWERS.c.person.in_(chunk)), (ANSWERS, led_to), (OUTCOMES, theirs)):
            connection.execute(table.delete().where(condition))
    if digests:
        connection.execute(MODEL_PARTS.delete())


def _index_for(connection: sql.Connection, events: Sequence[Event], erased: Sequence[str] = ()) -> EventIndex:
    """An erasure or a merge needs all the events of its users, under each of their IDs."""
    named = {*erased, *(user for event in events for user in event.users)}
    index = EventIndex(_found(connection, MERGE, users=named))
    merged = (user for event in events if event.kind == MERGE for user in event.users)
    whole = {*map(index.account_of, {*erased, *merged})}
    for start in range(0, len(events), _CHUNK):
        for event in _bearing_on(connection, [*map(index.redirected, events[start : start + _CHUNK])]):
            index.apply(event)
    for event in _found(connection, "whole", users=whole):
        index.apply(event)
    return index


def _bearing_on(connection: sql.Connection, events: Sequence[Event]) -> list[Event]:
    """At least all the stored events that could overrule or repeat these."""
    keys = {event[:3] for event in events}
    keys.update((kind, other, user) for kind, user, other in list(keys) if kind in BETWEEN_USERS)
    found = _found(connection, "about", keys=keys, times={event.time for event in events})
    people = {digest(user): user for user in {user for event in events for user in event.users}}
    erasures = _found(connection, ERASURE, users=people)
    return found + erasures + _found(connection, "whole", users=[people[each.subject] for each in erasures])


def _found(connection: sql.Connection, search: str, **lists: Collection[Any]) -> list[Event]:
    """Each list is one parameter in JSON, so a statement is compiled once, whatever their lengths."""
    if not all(lists.values()):
        return []
    given = {name: json.dumps([*each], ensure_ascii=False) for name, each in lists.items()}
    return _as_events(connection.execute(_searches(connection.dialect.name == "sqlite")[search], given))


@cache
def _searches(is_sqlite: bool) -> dict[str, sql.Select[Any]]:
    def listed(name: str, *parts: str) -> sql.TextualSelect:
        source = f"json_each(:{name})" if is_sqlite else f"json_array_elements_text(CAST(:{name} AS json))"
        return sql.text(f"SELECT {', '.join(parts)} FROM {source}").columns(*map(sql.column, parts))

    part = "json_extract(value, '$[{}]')" if is_sqlite else "CAST(value AS json) ->> {}"
    users, times = listed("users", "value"), listed("times", "CAST(value AS BIGINT)")
    keys = listed("keys", *map(part.format, (1, 0, 2)))
    is_theirs, is_tie = EVENTS.c.subject.in_(users), sql.and_(IS_TIE, EVENTS.c.object.in_(users))
    # Of a pair's earlier events, only one of the same time can show that an event is resent.
    is_about = sql.tuple_(*(EVENTS.c[name] for name in _KEY)).in_(keys) & (EVENTS.c.time.in_(times) | _IS_LATEST)
    searches = {kind: is_theirs & (EVENTS.c.kind == kind) for kind in (MERGE, ERASURE)}
    searches |= {"about": is_about, "whole": (is_theirs & EVENTS.c.kind.in_(PERSONAL)) | is_tie}
    return {name: _ALL.where(condition) for name, condition in searches.items()}


def _events(connection: sql.Connection, condition: sql.ColumnElement[bool]) -> list[Event]:
    return _as_events(connection.execute(_ALL.where(condition)))


def _as_events(rows: Iterable[Any]) -> list[Event]:
    return [
        Event(intern(kind), intern(subject), intern(object_), time, removed, value)
        for kind, subject, object_, time, removed, value in rows
    ]
