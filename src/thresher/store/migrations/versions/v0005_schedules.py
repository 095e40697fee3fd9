"""Schedules, and the runs that are asked for."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, Text

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "thresher_timetables",
        Column("source_id", BigInteger, primary_key=True, autoincrement=False),
        Column("timetable", Text),
        Column("next_at", Double),
        Column("planned_on", Text),
        Column("failures", Integer, nullable=False),
        Column("retry_at", Double, nullable=False),
        Column("error", Text),
    )
    op.create_table(
        "thresher_firings",
        Column("source_id", BigInteger, primary_key=True),
        Column("cadence", Text, primary_key=True),
        Column("rule", Text, nullable=False),
        Column("counted_to", Double),
        Column("next_at", Double),
        Column("last_at", Double),
        Column("owed", Boolean, nullable=False),
    )
    op.create_table(
        "thresher_requests",
        Column("source_id", BigInteger, primary_key=True),
        Column("taken", Boolean, primary_key=True),
        Column("kind", Text, nullable=False),
        Column("by_hand", Boolean, nullable=False),
        Column("first_at", Double, nullable=False),
        Column("last_at", Double, nullable=False),
        Column("owner", Text),
    )
    op.create_table(
        "thresher_schedulers",
        Column("owner", Text, primary_key=True),
        Column("lease_until", Double, nullable=False),
    )
    op.create_table(
        "thresher_chores",
        Column("name", Text, primary_key=True),
        Column("last_at", Double),
        Column("owner", Text),
        Column("error", Text),
    )


def downgrade() -> None:
    for table in ("chores", "schedulers", "requests", "firings", "timetables"):
        op.drop_table(f"thresher_{table}")
