"""Gaps, the rows that they keep in doubt, and why a record was removed."""

import time

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, Text, false

revision = "0014"
down_revision = "0013"

_COLUMNS = (
    ("jobs", "gap", Text),
    ("jobs", "gap_detail", Text),
    ("jobs", "look", Integer),
    ("pages", "sent", LargeBinary),
    ("extractions", "flaw", Text),
    ("dead_letters", "sightings", Integer),
    ("dead_letters", "same_since", Double),
    ("dead_letters", "mended_run", BigInteger),
    ("published_pages", "is_look", Boolean),
    ("versions", "evidence", Text),
)
_LOOKS = "SELECT id FROM thresher_jobs WHERE look IS NOT NULL"


def upgrade() -> None:
    for table, name, type_ in _COLUMNS:
        op.add_column(f"thresher_{table}", Column(name, type_))
    op.execute(
        "UPDATE thresher_jobs SET gap = CASE"
        " WHEN outcome = 'disallowed' THEN 'disallowed'"
        " WHEN outcome = 'redirected' THEN 'detour'"
        " WHEN outcome = 'unarchived' THEN 'pending'"
        " WHEN extraction_id IS NULL THEN 'failed' ELSE 'in_part' END"
        " WHERE outcome IS NOT NULL AND NOT whole"
    )
    op.drop_column("thresher_jobs", "whole")
    op.create_table(
        "thresher_doubts",
        Column("publication", BigInteger, primary_key=True),
        Column("extraction_id", LargeBinary, primary_key=True),
        Column("source_id", BigInteger, nullable=False),
        Column("cause", Text, nullable=False),
        Column("page", LargeBinary, nullable=False),
        Column("url", Text, nullable=False),
    )
    op.create_table(
        "thresher_trust",
        Column("source_id", BigInteger, primary_key=True),
        Column("host", Text, primary_key=True),
        Column("basis", Text, primary_key=True),
        Column("version", Text, nullable=False),
        Column("sampled_at", Double, nullable=False),
        Column("lies", Boolean, nullable=False),
    )
    # Validators that have spared fetches already get their first sample a day from now.
    op.execute(
        "INSERT INTO thresher_trust (source_id, host, basis, version, sampled_at, lies)"
        f" SELECT DISTINCT source_id, host, 'validators', '1', {time.time()}, FALSE"
        " FROM thresher_jobs JOIN thresher_runs ON thresher_runs.id = run_id"
        " WHERE outcome = 'not_modified'"
    )


def downgrade() -> None:
    op.drop_table("thresher_trust")
    op.drop_table("thresher_doubts")
    op.execute(f"DELETE FROM thresher_attempts WHERE job_id IN ({_LOOKS})")
    op.execute("DELETE FROM thresher_jobs WHERE look IS NOT NULL")
    op.execute("DELETE FROM thresher_dead_letters WHERE stage = 'coverage'")
    op.add_column("thresher_jobs", Column("whole", Boolean, nullable=False, server_default=false()))
    op.execute("UPDATE thresher_jobs SET whole = (outcome IS NOT NULL AND gap IS NULL)")
    for table, name, _ in _COLUMNS:
        op.drop_column(f"thresher_{table}", name)
