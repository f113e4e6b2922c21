"""Starting DuckDB."""

import duckdb

from warmstart.compute.threads import thread_count


def connect() -> duckdb.DuckDBPyConnection:
    """A private in-memory database that downloads nothing and spills nothing into the working folder."""
    settings = {"autoinstall_known_extensions": "false", "autoload_known_extensions": "false", "temp_directory": ""}
    database = duckdb.connect(config={**settings, "threads": thread_count()})
    database.execute("SET enable_progress_bar = false")
    return database
