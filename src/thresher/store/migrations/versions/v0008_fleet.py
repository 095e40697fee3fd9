"""Workers, added sources, and segments that wait to be uploaded."""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Text, text

revision = "0008"
down_revision = "0007"


def _where(condition: str) -> dict[str, Any]:
    return {"sqlite_where": text(condition), "postgresql_where": text(condition)}


def upgrade() -> None:
    op.create_table(
        "thresher_workers",
        Column("owner", Text, primary_key=True),
        Column("kinds", Text, nullable=False),
        Column("allows_parsers", Boolean, nullable=False),
        Column("version", Text, nullable=False),
        Column("started_at", Double, nullable=False),
        Column("lease_until", Double, nullable=False),
    )
    op.create_table(
        "thresher_shifts",
        Column("owner", Text, primary_key=True),
        Column("run_id", BigInteger, nullable=False),
        Column("kinds", Text, nullable=False),
        Column("strained", Boolean, nullable=False),
        Column("lease_until", Double, nullable=False),
    )
    op.create_table("thresher_put_off", Column("source", Text, primary_key=True))
    op.create_table("thresher_facts", Column("name", Text, primary_key=True), Column("value", Text))
    op.add_column("thresher_jobs", Column("refetched", Boolean))
    op.add_column("thresher_sources", Column("added", Boolean))
    op.add_column("thresher_runs", Column("sampled", Boolean))
    op.add_column("thresher_runs", Column("resumed", Boolean))
    op.add_column("thresher_segments", Column("owner", Text))
    op.add_column("thresher_segments", Column("lease_until", Double))
    owned, unclosed = _where("owner IS NOT NULL"), _where("state <> 'closed'")
    downloads = _where("due_at IS NOT NULL AND kind = 'download'")
    op.create_index("thresher_runs_owner", "thresher_runs", ["owner"], **owned)
    op.create_index("thresher_segments_unclosed", "thresher_segments", ["source_id"], **unclosed)
    op.create_index("thresher_jobs_downloads", "thresher_jobs", ["run_id", "host"], **downloads)


def downgrade() -> None:
    for index in ("jobs_downloads", "segments_unclosed", "runs_owner"):
        op.drop_index(f"thresher_{index}")
    op.drop_column("thresher_segments", "lease_until")
    op.drop_column("thresher_segments", "owner")
    op.drop_column("thresher_runs", "resumed")
    op.drop_column("thresher_runs", "sampled")
    op.drop_column("thresher_sources", "added")
    op.drop_column("thresher_jobs", "refetched")
    for table in ("facts", "put_off", "shifts", "workers"):
        op.drop_table(f"thresher_{table}")
