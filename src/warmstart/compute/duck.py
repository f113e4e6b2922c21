"""Starting DuckDB."""

import duckdb

from warmstart.compute.threads import thread_count


def connect(scratch: str = "") -> duckdb.DuckDBPyConnection:
    """A private in-memory database that downloads nothing. What does not fit in memory goes to `scratch`, if given."""
    settings = {"autoinstall_known_extensions": "false", "autoload_known_extensions": "false"}
    database = duckdb.connect(config={**settings, "temp_directory": scratch, "threads": thread_count()})
    database.execute("SET enable_progress_bar = false")
    return database
