"""Opening a store's database, and bringing its tables up to date."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from warmstart.errors import StoreError, WarmstartError, require_extra

VERSION_TABLE = "warmstart_version"
LOCK_SECONDS = 5
_FORMS = "Give a SQLite file, such as events.db, or a URL such as postgresql://user:password@host/database."
# Without these, a host that has vanished holds a connection for many minutes.
_POSTGRES_WAITS = {"connect_timeout": "5", "keepalives_idle": "10", "tcp_user_timeout": "10000"}
_MIGRATION_LOCK = int.from_bytes(b"warmstar")


class Database:
    def __init__(self, location: str | os.PathLike[str], create: bool) -> None:
        url = _parse(location)
        self.is_sqlite = url.drivername == "sqlite"
        self.name = str(url.database if self.is_sqlite else url.set(drivername="postgresql", query={}))
        """For messages: it holds no password."""
        absent = WarmstartError(f"there is no store at {self.name}. Give the one that `warmstart serve` was given.")
        if self.is_sqlite:
            if not create and not Path(self.name).exists():
                raise absent
            url = url.set(database=str(Path(self.name).absolute()))
            self.engine = sql.create_engine(url, connect_args={"timeout": LOCK_SECONDS})
            sql.event.listen(self.engine, "connect", _set_up_sqlite)
        else:
            require_extra("serve", "a PostgreSQL store", "psycopg")
            url = url.update_query_dict(_POSTGRES_WAITS | dict(url.query))
            self.engine = sql.create_engine(url, pool_pre_ping=True, isolation_level="READ COMMITTED")
        self._file: int | None = None
        with self.connection() as connection:
            version = MigrationContext.configure(
                connection, opts={"version_table": VERSION_TABLE}
            ).get_current_revision()
        if version is None and not create:
            raise absent
        self._migrate(version)
        self._file = self._inode() if self.is_sqlite else None

    @contextmanager
    def connection(self) -> Iterator[sql.Connection]:
        """In a transaction, which is committed at the end."""
        # SQLite would go on writing to a file that has been deleted.
        if self._file is not None and self._file != self._inode():
            raise StoreError(
                f"the store {self.name} was deleted or replaced while it was open. Restore it, and restart."
            )
        try:
            with self.engine.begin() as connection:
                yield connection
        except (sql.exc.DBAPIError, sql.exc.TimeoutError) as error:
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            remedy = "that it is a SQLite file in a writable folder" if self.is_sqlite else "the server and the URL"
            raise StoreError(f"cannot use the store {self.name} ({cause}). Check {remedy}.") from None

    def _inode(self) -> int | None:
        with suppress(OSError):
            return Path(str(self.engine.url.database)).stat().st_ino
        return None

    def _migrate(self, version: str | None) -> None:
        config = Config()
        config.set_main_option("script_location", f"{__package__}:migrations")
        known = [script.revision for script in ScriptDirectory.from_config(config).walk_revisions()]
        if version is not None and version not in known:
            raise WarmstartError(
                f"the store {self.name} has format version {version}, from a newer warmstart; this one reads up to "
                f"version {known[0]}. Upgrade warmstart."
            )
        if version == known[0]:
            return
        with self.connection() as connection:
            # Several machines may start at once.
            if self.is_sqlite:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.execute(sql.select(sql.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            config.attributes.update(connection=connection, version_table=VERSION_TABLE)
            command.upgrade(config, "head")


def _parse(location: str | os.PathLike[str]) -> sql.URL:
    text = os.fspath(location)
    try:
        url = sql.make_url(text) if "://" in text else sql.URL.create("sqlite", database=text)
    except (sql.exc.ArgumentError, ValueError):
        raise WarmstartError(f"the store's URL cannot be read. {_FORMS}") from None
    backend = url.get_backend_name()
    if backend in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if backend != "sqlite":
        raise WarmstartError(f"a store cannot be kept in {backend}. {_FORMS}")
    if url.database in (None, "", ":memory:"):
        raise WarmstartError(f"a store without a file would lose its events. {_FORMS}")
    if url.host or url.username or url.query:
        raise WarmstartError(f"a SQLite store's URL is sqlite:/// and a path, with nothing else. {_FORMS}")
    return url.set(drivername="sqlite")


def _set_up_sqlite(connection: Any, _: object) -> None:
    connection.execute("PRAGMA synchronous = FULL")
    # Otherwise an erased user's rows stay in the file's free pages.
    connection.execute("PRAGMA secure_delete = ON")
