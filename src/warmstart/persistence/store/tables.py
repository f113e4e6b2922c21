"""The store's tables. `docs/reference/formats.md` says what each holds."""

import sqlalchemy as sql

TABLES = sql.MetaData()
# A query uses a partial index only if it spells out the same condition.
IS_TIE, IS_OTHER = sql.text("kind IN ('friendship', 'merge')"), sql.text("kind <> 'interaction'")
EVENTS = sql.Table(
    "warmstart_events",
    TABLES,
    sql.Column("revision", sql.BigInteger, primary_key=True),
    sql.Column("position", sql.Integer, primary_key=True),
    sql.Column("kind", sql.Text, nullable=False),
    sql.Column("subject", sql.Text, nullable=False),
    sql.Column("object", sql.Text, nullable=False),
    sql.Column("time", sql.BigInteger, nullable=False),
    sql.Column("removed", sql.Boolean, nullable=False),
    sql.Column("value", sql.Text, nullable=False),
    sql.Index("ix_warmstart_events_key", "subject", "kind", "object", "time"),
    sql.Index("ix_warmstart_events_object", "object", sqlite_where=IS_TIE, postgresql_where=IS_TIE),
    sql.Index("ix_warmstart_events_other", "revision", sqlite_where=IS_OTHER, postgresql_where=IS_OTHER),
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
MARKS = sql.Table(
    "warmstart_marks",
    TABLES,
    sql.Column("revision", sql.BigInteger, primary_key=True, autoincrement=False),
    sql.Column("mark", sql.Text, nullable=False, index=True),
)
ANSWERS = sql.Table(
    "warmstart_answers",
    TABLES,
    sql.Column("request_id", sql.Text, primary_key=True),
    sql.Column("time", sql.BigInteger, nullable=False, index=True),
    sql.Column("person", sql.Text, index=True),
    sql.Column("model_id", sql.Text, nullable=False),
    sql.Column("basis", sql.Text, nullable=False),
    sql.Column("newcomer", sql.Boolean, nullable=False),
    sql.Column("holdout", sql.Boolean),
)
OUTCOMES = sql.Table(
    "warmstart_outcomes",
    TABLES,
    sql.Column("request_id", sql.Text, primary_key=True),
    sql.Column("level", sql.Integer, primary_key=True),
    sql.Column("time", sql.BigInteger, nullable=False, index=True),
    sql.Column("person", sql.Text, nullable=False, index=True),
)
REFITS = sql.Table(
    "warmstart_refits",
    TABLES,
    sql.Column("number", sql.Integer, primary_key=True, autoincrement=False),
    sql.Column("lineage", sql.Text, nullable=False),
    sql.Column("revision", sql.BigInteger, nullable=False),
    sql.Column("started", sql.BigInteger, nullable=False),
    sql.Column("heartbeat", sql.BigInteger, nullable=False),
    sql.Column("verdict", sql.Text, nullable=False),
    sql.Column("old_model", sql.Text, nullable=False),
    sql.Column("new_model", sql.Text),
    sql.Column("details", sql.Text, nullable=False),
)
MODEL_PARTS = sql.Table(
    "warmstart_model_parts",
    TABLES,
    sql.Column("number", sql.Integer, primary_key=True),
    sql.Column("position", sql.Integer, primary_key=True),
    sql.Column("content", sql.LargeBinary, nullable=False),
)
