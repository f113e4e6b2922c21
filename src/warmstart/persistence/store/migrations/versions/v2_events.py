"""A store keeps every event and gets an identity, erasures name users by digest, and future times are brought back.

It all happens in one transaction, so a migration that is cut off leaves version 1 as it was.
"""

import hashlib
import secrets
import time

import sqlalchemy as sql
from alembic import op

revision = "2"
down_revision = "1"

SKEW = 5 * 60 * 10**6
IS_TIE, IS_OTHER = sql.text("kind IN ('friendship', 'merge')"), sql.text("kind <> 'interaction'")


def upgrade() -> None:
    # A process of version 1 that is still running would misread erasures. Without its column it can only fail.
    op.execute("ALTER TABLE warmstart_clock RENAME COLUMN revision TO latest")
    connection, now = op.get_bind(), time.time_ns() // 1000
    facts = sql.table("warmstart_facts", *map(sql.column, ("kind", "subject", "time")))

    future = sql.select(facts.c.time).distinct().where(facts.c.time > now + SKEW).order_by(facts.c.time)
    moves = [{"old": old, "new": now + place} for place, old in enumerate(connection.scalars(future))]
    if moves:
        steps = op.create_table(
            "warmstart_moves", sql.Column("old", sql.BigInteger, primary_key=True), sql.Column("new", sql.BigInteger)
        )
        op.bulk_insert(steps, moves)
        moved = sql.select(steps.c.new).where(steps.c.old == facts.c.time).scalar_subquery()
        connection.execute(facts.update().where(facts.c.time > now + SKEW).values(time=moved))
        op.drop_table("warmstart_moves")

    erasures = facts.c.kind == "erasure"
    for user in connection.scalars(sql.select(facts.c.subject).where(erasures)).all():
        digest = hashlib.sha256(user.encode()).hexdigest()[:32]
        connection.execute(facts.update().where(erasures, facts.c.subject == user).values(subject=digest))

    events = op.create_table(
        "warmstart_events",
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
    position = sql.func.row_number().over(partition_by=sql.column("revision"))
    columns = (position if name == "position" else sql.column(name) for name in events.c.keys())  # noqa: SIM118
    connection.execute(events.insert().from_select(events.c.keys(), sql.select(*columns).select_from(facts)))
    op.drop_table("warmstart_facts")

    identities = op.create_table(
        "warmstart_identities",
        sql.Column("id", sql.Text, primary_key=True),
        sql.Column("since", sql.BigInteger, nullable=False),
    )
    op.bulk_insert(identities, [{"id": secrets.token_hex(16), "since": now + len(moves)}])
    op.create_table(
        "warmstart_marks",
        sql.Column("revision", sql.BigInteger, primary_key=True, autoincrement=False),
        sql.Column("mark", sql.Text, nullable=False, index=True),
    )
    _create_records()


def _create_records() -> None:
    op.create_table(
        "warmstart_answers",
        sql.Column("request_id", sql.Text, primary_key=True),
        sql.Column("time", sql.BigInteger, nullable=False, index=True),
        sql.Column("person", sql.Text, index=True),
        sql.Column("model_id", sql.Text, nullable=False),
        sql.Column("basis", sql.Text, nullable=False),
        sql.Column("newcomer", sql.Boolean, nullable=False),
        sql.Column("holdout", sql.Boolean),
    )
    op.create_table(
        "warmstart_outcomes",
        sql.Column("request_id", sql.Text, primary_key=True),
        sql.Column("level", sql.Integer, primary_key=True),
        sql.Column("time", sql.BigInteger, nullable=False, index=True),
        sql.Column("person", sql.Text, nullable=False, index=True),
    )
    op.create_table(
        "warmstart_refits",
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
    op.create_table(
        "warmstart_model_parts",
        sql.Column("number", sql.Integer, primary_key=True),
        sql.Column("position", sql.Integer, primary_key=True),
        sql.Column("content", sql.LargeBinary, nullable=False),
    )
