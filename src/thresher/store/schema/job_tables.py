"""A run's jobs, their attempts, and the links that it skipped."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    PrimaryKeyConstraint,
    Text,
    text,
)

from thresher.model.job import LEAST_INDEX_PRIORITY
from thresher.store.schema.base import id_column, required, table, where

# A sitemap or feed that is still to be read. SQLite uses a partial index only for its very words.
UNREAD_INDEX = f"outcome IS NULL AND priority > {LEAST_INDEX_PRIORITY}"
DUE_DOWNLOAD = "due_at IS NOT NULL AND kind = 'download'"

jobs = table(
    "jobs",
    id_column(),
    required("run_id", BigInteger),
    required("page", LargeBinary),
    required("page_kind", Text),
    required("context_id", LargeBinary),
    Column("context", Text),
    required("kind", Text),
    required("host", Text),
    required("url", Text),
    Column("request", Text),  # null for a plain GET
    required("state", Text),  # pending, claimed, running, success, failed (to be retried), dead
    required("priority", Integer),
    Column("due_at", Double),  # null unless it waits
    required("admitted", Boolean),
    Column("parent_id", BigInteger),
    Column("flow_id", BigInteger),
    required("depth", Integer),
    Column("trail", Text),
    required("attempts", Integer, default=0),
    required("crashes", Integer, default=0),
    Column("outcome", Text),
    Column("fetched_as", Text),
    Column("extraction_id", LargeBinary),
    required("fell_back", Boolean, default=False),  # on the links that the page had before
    Column("followed_depth", Integer),
    Column("target_page", LargeBinary),
    Column("target_kind", Text),
    Column("ended_at", Double),
    Column("level", Text),
    Column("refusal", Text),
    Column("paid_failures", Integer),
    Column("refetched", Boolean),  # its capture was lost, and what that led to is still here
    Column("gap", Text),  # why what it read does not replace what the page said before
    Column("gap_detail", Text),
    Column("look", Integer),  # for a further request, as evidence: see model/job.py
    Index("thresher_jobs_page", "run_id", "page", "page_kind", "context_id", unique=True),
    Index("thresher_jobs_indexes", "run_id", **where(UNREAD_INDEX)),
    Index("thresher_jobs_downloads", "run_id", "host", **where(DUE_DOWNLOAD)),
    Index(
        "thresher_jobs_due",
        "run_id",
        "host",
        text("priority DESC"),
        "id",
        **where("due_at IS NOT NULL"),
    ),
)

NO_LOOK = jobs.c.look.is_(None)

attempts = table(
    "attempts",
    id_column(),
    required("job_id", BigInteger),
    required("ended_at", Double),
    required("seconds", Double),
    required("outcome", Text),
    Column("status", Integer),
    Column("capture_id", LargeBinary),
    Column("errors", Text),
    Column("level", Text),
    Column("credits", BigInteger),
    Index("thresher_attempts_job", "job_id"),
)

skips = table(
    "skips",
    required("run_id", BigInteger),
    required("page", LargeBinary),
    required("url", Text),
    required("reason", Text),
    PrimaryKeyConstraint("run_id", "page"),
)


RARE_OUTCOMES = ("failed", "gone", "disallowed", "redirected", "unarchived", "carried")
# Neither names `state`, as PostgreSQL could then not mark a job as running in place.
UNUSUAL = f"(outcome IN {RARE_OUTCOMES} OR (outcome IS NULL AND attempts > 0))"
UNDONE = "flow_id IS NOT NULL AND (outcome IS NULL OR outcome IN ('failed', 'unarchived'))"

Index("thresher_jobs_flow", jobs.c.flow_id, jobs.c.parent_id, jobs.c.id)
Index("thresher_jobs_undone", jobs.c.flow_id, jobs.c.outcome, **where(UNDONE))
Index("thresher_jobs_unusual", jobs.c.outcome, jobs.c.id, **where(UNUSUAL))
