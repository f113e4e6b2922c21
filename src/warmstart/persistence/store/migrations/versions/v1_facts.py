"""The facts and the clock."""

import sqlalchemy as sql
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "warmstart_facts",
        sql.Column("subject", sql.Text, primary_key=True),
        sql.Column("kind", sql.Text, primary_key=True),
        sql.Column("object", sql.Text, primary_key=True, index=True),
        sql.Column("time", sql.BigInteger, nullable=False),
        sql.Column("removed", sql.Boolean, nullable=False),
        sql.Column("value", sql.Text, nullable=False),
        sql.Column("revision", sql.BigInteger, nullable=False, index=True),
    )
    clock = op.create_table("warmstart_clock", sql.Column("revision", sql.BigInteger, nullable=False))
    op.bulk_insert(clock, [{"revision": 0}])
