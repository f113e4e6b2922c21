"""Events in SQLite or PostgreSQL. `docs/reference/formats.md` describes the tables."""

from warmstart.errors import require_extra

require_extra("serve", "a store", "sqlalchemy", "alembic")
