"""The tables. A change here needs a migration: a test compares the two.

Times are seconds since 1970 by the database's clock. JSON is stored as text, which keeps every
digit on both databases. The busy tables have no foreign keys, which would slow each commit.
"""

# ruff: noqa: F401
from thresher.store.schema import (
    account_tables,
    outbox_tables,
    report_tables,
    sharing_tables,
)
from thresher.store.schema.base import metadata
from thresher.store.schema.history_tables import (
    doubts,
    publications,
    published_pages,
    versions,
    views,
)
from thresher.store.schema.host_tables import (
    affinities,
    blocked_hosts,
    cookies,
    hosts,
    levels,
    logins,
    providers,
    proxies,
    queues,
    robots,
    spending,
    trust,
)
from thresher.store.schema.job_tables import NO_LOOK, UNREAD_INDEX, attempts, jobs, skips
from thresher.store.schema.page_tables import (
    captures,
    dead_letters,
    dry_run_pages,
    extractions,
    page_changes,
    pages,
    parts,
    segments,
)
from thresher.store.schema.runtime_tables import leases
from thresher.store.schema.source_tables import events, log, revisions, runs, sources
