"""Quality reports, snapshots and roll-ups."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, Text

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "thresher_quality_reports",
        Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        Column("source_id", BigInteger, nullable=False),
        Column("at", Double, nullable=False),
        Column("report", Text, nullable=False),
    )
    op.create_table(
        "thresher_snapshots",
        Column("source_id", BigInteger, primary_key=True),
        Column("day", Integer, primary_key=True),
        Column("snapshot", Text, nullable=False),
        Column("announced", Boolean, nullable=False),
    )
    op.create_table(
        "thresher_rollups",
        Column("source_id", BigInteger, primary_key=True),
        Column("bucket", BigInteger, primary_key=True),
        Column("level", Text, primary_key=True),
        Column("outcome", Text, primary_key=True),
        Column("attempts", BigInteger, nullable=False),
        Column("seconds", Double, nullable=False),
        Column("credits", BigInteger, nullable=False),
    )
    op.create_table(
        "thresher_rollup_marks",
        Column("run_id", BigInteger, primary_key=True),
        Column("attempt_id", BigInteger, nullable=False),
        Column("done", Boolean, nullable=False),
    )
    op.create_index(
        "thresher_quality_reports_source", "thresher_quality_reports", ["source_id", "at"]
    )
    op.create_index("thresher_captures_source", "thresher_captures", ["source_id"])
    op.create_index("thresher_extractions_run", "thresher_extractions", ["run_id"])


def downgrade() -> None:
    for index in ("extractions_run", "captures_source"):
        op.drop_index(f"thresher_{index}")
    for table in ("rollup_marks", "rollups", "snapshots", "quality_reports"):
        op.drop_table(f"thresher_{table}")
