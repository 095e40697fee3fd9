"""The indexes that the lists of jobs and flows read."""

from sqlalchemy import Index

from thresher.store.schema.base import where
from thresher.store.schema.of_frontier import jobs

RARE_OUTCOMES = ("failed", "gone", "disallowed", "redirected", "unarchived", "carried")
# Neither names `state`, as PostgreSQL could then not mark a job as running in place.
UNUSUAL = f"(outcome IN {RARE_OUTCOMES} OR (outcome IS NULL AND attempts > 0))"
UNDONE = "flow_id IS NOT NULL AND (outcome IS NULL OR outcome IN ('failed', 'unarchived'))"

Index("thresher_jobs_flow", jobs.c.flow_id, jobs.c.parent_id, jobs.c.id)
Index("thresher_jobs_undone", jobs.c.flow_id, jobs.c.outcome, **where(UNDONE))
Index("thresher_jobs_unusual", jobs.c.outcome, jobs.c.id, **where(UNUSUAL))
