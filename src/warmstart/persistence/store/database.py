"""Opening a store's database, and bringing its tables up to date."""

import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import sqlalchemy as sql
from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from warmstart.compute import forks
from warmstart.errors import MissingStoreError, StoreError, WarmstartError
from warmstart.persistence.files import OWNER_ONLY
from warmstart.persistence.location import Location

VERSION_TABLE = "warmstart_version"
LOCK_SECONDS, _CHECKPOINT_PAUSE = 5, 0.01
# Without these, a host that has vanished holds a connection for many minutes.
_POSTGRES_WAITS = {"connect_timeout": "5", "keepalives_idle": "10", "tcp_user_timeout": "10000"}
# A pooler may give each transaction another connection, which lacks the statements prepared on the last.
_POSTGRES_FIXED = {"client_encoding": "utf8", "prepare_threshold": None}
_MIGRATION_LOCK = int.from_bytes(b"warmstar")
# libpq quotes what it was given, which in a malformed URL may be the password, so only these words of its are shown.
_POSTGRES_CAUSES = re.compile(
    r"password authentication failed|no password supplied|does not exist|connection refused|timeout expired|"
    r"failed to resolve host|no pg_hba.conf entry|too many \w+|no such file or directory|does not support SSL|"
    r"certificate|database system is \w+ \w+|network is unreachable",
    re.IGNORECASE,
)
_NOT_UTF8 = "Make one with `createdb --encoding UTF8 --template template0`"


class Database:
    def __init__(self, location: Location, create: bool) -> None:
        self._path, self.is_sqlite = location.path, location.path is not None
        self.name = str(location.path or "on PostgreSQL")
        """For messages: it holds no password."""
        self._idle, self._in_use, self._process = threading.Condition(), 0, os.getpid()
        self._is_inherited = self.log_holds_erased = False
        self._file: int | None = None
        self.engine = self._open(location, create)
        forks.register(self)
        with self.connection() as connection:
            context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
            version = context.get_current_revision()
            encoding = "UTF8" if self.is_sqlite else connection.exec_driver_sql("SHOW server_encoding").scalar_one()
        self.name = location.name
        if version is None and not create:
            raise self._missing()
        if version is None and encoding not in ("UTF8", "SQL_ASCII"):
            raise WarmstartError(f"the database {self.name} is in {encoding}, which cannot hold every ID. {_NOT_UTF8}.")
        if self.is_sqlite:
            # A copy that SQLite's tools have made is not in this mode, in which readers never wait for a writer.
            with self.connection() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        self._migrate(version)
        self._file = self._inode()

    def _open(self, location: Location, create: bool) -> sql.Engine:
        if location.path is None:
            arguments = _POSTGRES_WAITS | location.parameters | _POSTGRES_FIXED
            return sql.create_engine(
                "postgresql+psycopg://", connect_args=arguments, pool_pre_ping=True, isolation_level="READ COMMITTED"
            )
        if not os.path.exists(location.path):  # noqa: PTH110 (Path raises on a very long name)
            if not create:
                raise self._missing()
            # SQLite gives its other files this one's mode, and says why if it cannot be made.
            with suppress(OSError):
                location.path.resolve().touch(OWNER_ONLY, exist_ok=False)
        url = sql.URL.create("sqlite", database=str(location.path))
        engine = sql.create_engine(url, connect_args={"timeout": LOCK_SECONDS})
        sql.event.listen(engine, "connect", _set_up_sqlite)
        return engine

    @contextmanager
    def connection(self, **options: Any) -> Iterator[sql.Connection]:
        """In a transaction, which is committed at the end."""
        if self._is_inherited:
            raise WarmstartError(
                f"the store {self.name} was in use when this process forked. Load the model after the fork."
            )
        # SQLite would go on writing to a file that has been deleted.
        if self._file is not None and self._file != self._inode():
            raise StoreError(
                f"the store {self.name} was deleted or replaced while it was open. Restore it, and restart."
            )
        with self._idle:
            self._in_use += 1
        try:
            with self.engine.connect() as connection, connection.execution_options(**options).begin():
                yield connection
        except (sql.exc.DBAPIError, sql.exc.TimeoutError, UnicodeError) as error:
            raise self._explain(getattr(error, "orig", error)) from None
        finally:
            with self._idle:
                self._in_use -= 1
                self._idle.notify_all()

    def empty_log(self, seconds: float) -> bool:
        """After an erasure, SQLite's log and file hold the old pages until every reader has moved past them."""
        deadline = time.monotonic() + seconds
        while self.is_sqlite and not self._checkpoint():
            if time.monotonic() >= deadline:
                self.log_holds_erased = True
                return False
            time.sleep(_CHECKPOINT_PAUSE)
        self.log_holds_erased = False
        return True

    def _checkpoint(self) -> bool:
        """Writers wait while it does, so it gives up soon. It gives up at once if another checkpoint is running."""
        with suppress(StoreError), self.connection() as connection:
            connection.exec_driver_sql(f"PRAGMA busy_timeout = {0 if self.log_holds_erased else 100}")
            try:
                return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {1000 * LOCK_SECONDS}")
        return False

    def _missing(self) -> MissingStoreError:
        return MissingStoreError(f"there is no store at {self.name}. Give the one that `warmstart serve` was given.")

    def _explain(self, error: BaseException) -> WarmstartError:
        cause, state = str(error).strip().partition("\n")[0], getattr(error, "sqlstate", None)
        if state == "22P05":
            return WarmstartError(
                f"the database {self.name} is not in UTF-8, and cannot hold this text. {_NOT_UTF8}, and move the store "
                "there with `warmstart backup` and `warmstart restore`."
            )
        if state == "54000" or "NUL (0x00)" in cause:
            return WarmstartError("PostgreSQL cannot hold an ID that has a NUL or thousands of bytes. Change the ID.")
        if not self.is_sqlite and state is None:
            cause = found[0] if (found := _POSTGRES_CAUSES.search(cause)) else "the connection failed"
        remedy = "that it is a SQLite file in a writable folder" if self.is_sqlite else "the server and the URL"
        return StoreError(f"cannot use the store {self.name} ({cause}). Check {remedy}.")

    @contextmanager
    def across_fork(self) -> Iterator[None]:
        """No connection stays open, or SQLite in the child would believe that it held the parent's locks."""
        with self._idle:
            is_idle = self._idle.wait_for(lambda: not self._in_use, 2 * LOCK_SECONDS)
            self.engine.dispose()
            yield
            if self._process != os.getpid():
                self._process, self._in_use, self._is_inherited = os.getpid(), 0, self._is_inherited or not is_idle

    def _inode(self) -> int | None:
        with suppress(OSError):
            return None if self._path is None else self._path.stat().st_ino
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
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.execute(sql.select(sql.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            config.attributes.update(connection=connection, version_table=VERSION_TABLE)
            command.upgrade(config, "head")
        self.empty_log(0)


def _set_up_sqlite(connection: Any, _: object) -> None:
    connection.execute("PRAGMA synchronous = FULL")
    # Otherwise an erased user's rows stay in the file's free pages.
    connection.execute("PRAGMA secure_delete = ON")
