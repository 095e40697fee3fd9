"""Indexes for the lists of jobs and flows, and the ids that each run's jobs lie between."""

from alembic import op
from sqlalchemy import BigInteger, Column, text

revision = "0011"
down_revision = "0010"

_INDEXES = (
    ("thresher_jobs_flow", ["flow_id", "parent_id", "id"], None),
    (
        "thresher_jobs_undone",
        ["flow_id", "outcome"],
        text("flow_id IS NOT NULL AND (outcome IS NULL OR outcome IN ('failed', 'unarchived'))"),
    ),
    (
        "thresher_jobs_unusual",
        ["outcome", "id"],
        text(
            "(outcome IN ('failed', 'gone', 'disallowed', 'redirected', 'unarchived', 'carried')"
            " OR (outcome IS NULL AND attempts > 0))"
        ),
    ),
)
_BOUNDS = {"jobs_from": "min", "jobs_to": "max"}


def upgrade() -> None:
    for name, columns, only in _INDEXES:
        op.create_index(name, "thresher_jobs", columns, sqlite_where=only, postgresql_where=only)
    for column, end in _BOUNDS.items():
        op.add_column("thresher_runs", Column(column, BigInteger))
        # `+ 0`, or PostgreSQL would walk all jobs in order of id for each run.
        op.execute(
            f"UPDATE thresher_runs SET {column} = (SELECT coalesce({end}(id + 0), 0)"
            " FROM thresher_jobs WHERE run_id = thresher_runs.id)"
        )


def downgrade() -> None:
    for column in _BOUNDS:
        op.drop_column("thresher_runs", column)
    for name, *_ in _INDEXES:
        op.drop_index(name)
