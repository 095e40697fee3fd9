"""What the metrics count."""

from alembic import op
from sqlalchemy import BigInteger, Column, Integer, Text, text

revision = "0009"
down_revision = "0008"

_INDEXES = (
    ("thresher_jobs_in_hand", "thresher_jobs", "run_id", "due_at IS NULL AND outcome IS NULL"),
    (
        "thresher_runs_aborted",
        "thresher_runs",
        "source_id",
        "status = 'aborted' AND ended_at IS NOT NULL",
    ),
    ("thresher_runs_held", "thresher_runs", "source_id", "held IS NOT NULL"),
)


def upgrade() -> None:
    op.create_table(
        "thresher_counters",
        Column("source_id", BigInteger, primary_key=True),
        Column("name", Text, primary_key=True),
        Column("label", Text, primary_key=True),
        Column("sublabel", Text, primary_key=True),
        Column("total", BigInteger, nullable=False),
    )
    op.create_table(
        "thresher_event_counts",
        Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        Column("type", Text, nullable=False),
        Column("total", BigInteger, nullable=False),
    )
    for name, table, column, condition in _INDEXES:
        only = text(condition)
        op.create_index(name, table, [column], sqlite_where=only, postgresql_where=only)


def downgrade() -> None:
    for name, *_ in _INDEXES:
        op.drop_index(name)
    op.drop_table("thresher_event_counts")
    op.drop_table("thresher_counters")
