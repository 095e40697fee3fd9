"""The tables. A change here needs a migration: a test compares the two.

Times are seconds since 1970 by the database's clock. JSON is stored as text, which keeps every
digit on both databases. The busy tables have no foreign keys, which would slow each commit.
"""

from thresher.store.schema import (
    of_console,
    of_consumers,
    of_errands,
    of_fleet,
    of_gc,
    of_job_lists,
    of_library,
    of_monitoring,
    of_schedules,
    of_sharing,
    of_upkeep,
)
from thresher.store.schema.base import metadata
from thresher.store.schema.of_budgets import providers, spending
from thresher.store.schema.of_frontier import NO_LOOK, UNREAD_INDEX, attempts, jobs, skips
from thresher.store.schema.of_history import doubts, publications, published_pages, versions, views
from thresher.store.schema.of_hosts import (
    blocked_hosts,
    cookies,
    hosts,
    levels,
    logins,
    queues,
    robots,
    trust,
)
from thresher.store.schema.of_pages import (
    captures,
    dead_letters,
    dry_run_pages,
    extractions,
    page_changes,
    pages,
    parts,
    segments,
)
from thresher.store.schema.of_sources import events, log, revisions, runs, sources

__all__ = [
    "NO_LOOK",
    "UNREAD_INDEX",
    "attempts",
    "blocked_hosts",
    "captures",
    "cookies",
    "dead_letters",
    "doubts",
    "dry_run_pages",
    "events",
    "extractions",
    "hosts",
    "jobs",
    "levels",
    "log",
    "logins",
    "metadata",
    "of_console",
    "of_consumers",
    "of_errands",
    "of_fleet",
    "of_gc",
    "of_job_lists",
    "of_library",
    "of_monitoring",
    "of_schedules",
    "of_sharing",
    "of_upkeep",
    "page_changes",
    "pages",
    "parts",
    "providers",
    "publications",
    "published_pages",
    "queues",
    "revisions",
    "robots",
    "runs",
    "segments",
    "skips",
    "sources",
    "spending",
    "trust",
    "versions",
    "views",
]
