"""The tables. A change here needs a migration: a test compares the two.

Times are seconds since 1970 by the database's clock. JSON is stored as text, which keeps every
digit on both databases. The busy tables have no foreign keys, which would slow each commit.
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    PrimaryKeyConstraint,
    Table,
    Text,
    text,
)

metadata = MetaData()

# A sitemap or feed that is still to be read. SQLite uses a partial index only for its very words.
UNREAD_INDEX = "outcome IS NULL AND priority > 900000000"

# Only an INTEGER primary key is SQLite's rowid.
Id = BigInteger().with_variant(Integer, "sqlite")


def _table(name: str, *columns: Any, **options: Any) -> Table:
    # The prefix leaves plain names, such as `jobs` and `pages`, to the users' clean tables.
    return Table(f"thresher_{name}", metadata, *columns, **options)


def _id() -> Column[int]:
    return Column("id", Id, primary_key=True)


def _required(name: str, type_: Any, *more: Any, default: Any = None) -> Column[Any]:
    return Column(name, type_, *more, nullable=False, default=default)


def _where(condition: str) -> dict[str, Any]:
    return {"sqlite_where": text(condition), "postgresql_where": text(condition)}


sources = _table(
    "sources",
    _id(),
    _required("name", Text),
    Column("path", Text),
    Column("revision", LargeBinary),
    _required("publication", BigInteger, default=0),  # the newest that readers see
    Index("thresher_sources_name", "name", unique=True),
)

revisions = _table(
    "revisions",
    Column("id", LargeBinary, primary_key=True),
    _required("source_id", BigInteger, ForeignKey("thresher_sources.id")),
    _required("text", Text),
    _required("files", Text),
    _required("created_at", Double),
)

runs = _table(
    "runs",
    _id(),
    _required("source_id", BigInteger, ForeignKey("thresher_sources.id")),
    _required("revision", LargeBinary),
    _required("options", Text),
    _required("status", Text),
    _required("started_at", Double),
    _required("fresh_since", Double),  # a page checked since then is not fetched again
    _required("admitted", BigInteger, default=0),  # jobs counted against the limit on pages
    Column("owner", Text),
    Column("lease_until", Double),
    Column("ended_at", Double),  # null while it may still be resumed
    _required("complete", Boolean, default=False),  # it published all that can be reached
    Column("summary", Text),
    Index("thresher_runs_source", "source_id", "id"),
)

hosts = _table(
    "hosts",
    Column("name", Text, primary_key=True),
    Column("owner", Text),
    _required("epoch", BigInteger, default=0),
    _required("lease_until", Double, default=0),
    _required("next_send_at", Double, default=0),
    _required("interval", Double, default=0),
    _required("strikes", Integer, default=0),  # deferrals in a row, which the backoff grows with
    Column("reason", Text),  # why the next send must wait
    Index("thresher_hosts_owner", "owner", **_where("owner IS NOT NULL")),
)

# One run's work on one host.
queues = _table(
    "queues",
    _required("run_id", BigInteger),
    _required("host", Text),
    Column("ready_at", Double),  # null when there is nothing to do
    _required("leased", Boolean, default=False),
    _required("interval", Double),
    _required("concurrency", Integer),
    _required("deferrals", Integer, default=0),
    _required("setup_failures", Integer, default=0),  # of robots.txt, or of the login
    Column("deferred_since", Double),
    Column("given_up", Text),
    PrimaryKeyConstraint("run_id", "host"),
    Index("thresher_queues_host", "host", **_where("ready_at IS NOT NULL")),
)

robots = _table(
    "robots",
    Column("origin", Text, primary_key=True),
    _required("host", Text),
    _required("rules", Text),
    _required("fetched_at", Double),
    Index("thresher_robots_host", "host"),
)

# The level that last worked.
levels = _table(
    "levels",
    _required("source_id", BigInteger),
    _required("host", Text),
    _required("page_kind", Text),
    _required("level", Text),
    _required("gap", Integer),  # pages from one try of the cheaper levels to the next
    _required("pages_left", Integer),
    _required("tried_at", Double),
    PrimaryKeyConstraint("source_id", "host", "page_kind"),
)

providers = _table(
    "providers",
    Column("name", Text, primary_key=True),
    Column("daily_budget", BigInteger),  # as set by `thresher budget`
    _required("throttled_until", Double, default=0),
    _required("off_until", Double, default=0),
)

# One row for each paid call. It outlives a dry run, and so names its source in words.
spending = _table(
    "spending",
    _id(),
    _required("provider", Text),
    _required("day", Integer),  # UTC days since 1970
    _required("source", Text),
    Column("run", BigInteger),
    _required("url", Text),
    _required("credits", BigInteger),  # those reserved, until it is settled
    _required("settled", Boolean),
    Column("caller", Text),  # the worker, while the call lasts
    Index("thresher_spending_day", "day", "provider"),
    Index("thresher_spending_run", "run"),
)

cookies = _table(
    "cookies",
    _required("run_id", BigInteger),
    _required("id", LargeBinary),
    _required("sealed", LargeBinary),
    _required("set_at", Double),
    PrimaryKeyConstraint("run_id", "id"),
)

logins = _table(
    "logins",
    _required("run_id", BigInteger),
    _required("generation", Integer, default=0),
    _required("busy_until", Double, default=0),  # a worker is signing in
    Column("failure", Text),
    Column("token", LargeBinary),
    PrimaryKeyConstraint("run_id"),
)

jobs = _table(
    "jobs",
    _id(),
    _required("run_id", BigInteger),
    _required("page", LargeBinary),
    _required("page_kind", Text),
    _required("context_id", LargeBinary),
    Column("context", Text),
    _required("format", Integer),
    _required("kind", Text),
    _required("host", Text),
    _required("url", Text),
    Column("request", Text),  # null for a plain GET
    _required("state", Text),  # pending, claimed, running, success, failed (to be retried), dead
    _required("priority", Integer),
    Column("due_at", Double),  # null unless it waits
    _required("admitted", Boolean),
    Column("parent_id", BigInteger),
    Column("flow_id", BigInteger),
    _required("depth", Integer),
    Column("trail", Text),
    _required("attempts", Integer, default=0),
    _required("crashes", Integer, default=0),
    Column("outcome", Text),
    Column("fetched_as", Text),
    Column("extraction_id", LargeBinary),
    _required("whole", Boolean, default=False),  # what it read replaces what the page said before
    _required("fell_back", Boolean, default=False),  # on the links that the page had before
    Column("followed_depth", Integer),
    Column("target_page", LargeBinary),
    Column("target_kind", Text),
    Column("ended_at", Double),
    Column("level", Text),
    Column("refusal", Text),
    Column("paid_failures", Integer),
    Index("thresher_jobs_page", "run_id", "page", "page_kind", "context_id", unique=True),
    Index("thresher_jobs_indexes", "run_id", **_where(UNREAD_INDEX)),
    Index(
        "thresher_jobs_due",
        "run_id",
        "host",
        text("priority DESC"),
        "id",
        **_where("due_at IS NOT NULL"),
    ),
)

attempts = _table(
    "attempts",
    _id(),
    _required("job_id", BigInteger),
    _required("ended_at", Double),
    _required("seconds", Double),
    _required("outcome", Text),
    Column("status", Integer),
    Column("capture_id", LargeBinary),
    Column("errors", Text),
    Column("level", Text),
    Column("credits", BigInteger),
    Index("thresher_attempts_job", "job_id"),
)

skips = _table(
    "skips",
    _required("run_id", BigInteger),
    _required("page", LargeBinary),
    _required("url", Text),
    _required("reason", Text),
    PrimaryKeyConstraint("run_id", "page"),
)

pages = _table(
    "pages",
    _required("source_id", BigInteger),
    _required("id", LargeBinary),
    _required("url", Text),
    Column("request", Text),
    _required("page_kind", Text),
    _required("depth", Integer),
    _required("outcome", Text),
    _required("streak", Integer),  # failures in a row
    Column("error", Text),
    Column("context", Text),
    Column("lastmod", Text),
    _required("seen_run", BigInteger),
    Column("read_run", BigInteger),  # the last that the site answered properly
    Column("checked_at", Double),
    Column("due_at", Double),
    Column("capture_id", LargeBinary),
    Column("extraction_id", LargeBinary),
    PrimaryKeyConstraint("source_id", "id"),
)

segments = _table(
    "segments",
    Column("name", Text, primary_key=True),
    _required("source_id", BigInteger),
    _required("size", BigInteger, default=0),  # bytes past this were never committed
    _required("state", Text),  # open, or closed once it is cut to size
)

captures = _table(
    "captures",
    Column("id", LargeBinary, primary_key=True),
    _required("source_id", BigInteger),
    _required("run_id", BigInteger),
    _required("url", Text),
    _required("status", Integer),
    _required("fetched_at", Double),
    _required("body_digest", LargeBinary),
    Column("etag", Text),
    Column("last_modified", Text),
    Column("segment", Text),
    Column("start", BigInteger),
    Column("length", BigInteger),
    Column("body_segment", Text),
    Column("body_start", BigInteger),
    Column("body_length", BigInteger),
    Column("level", Text),  # null for http
)

extractions = _table(
    "extractions",
    Column("id", LargeBinary, primary_key=True),
    _required("run_id", BigInteger),
    _required("capture_id", LargeBinary),
    _required("page_kind", Text),
    _required("version", LargeBinary),
    _required("url", Text),
    _required("status", Integer),
    _required("fetched_at", Double),
    _required("verdict", Text),
    _required("row_count", Integer),
    _required("partial", Boolean),
    _required("context_id", LargeBinary),
    Column("paging", Text),
    Column("links", LargeBinary),
    Column("dead", Text),
)

parts = _table(
    "parts",
    _required("extraction_id", LargeBinary),
    _required("number", Integer),
    _required("table_name", Text),
    Column("record_id", LargeBinary),
    Column("key", Text),
    Column("data", Text),  # null for a rejected row
    PrimaryKeyConstraint("extraction_id", "number"),
)

dead_letters = _table(
    "dead_letters",
    _id(),
    _required("source_id", BigInteger),
    _required("page", LargeBinary),
    _required("page_kind", Text),
    _required("context", Text),
    _required("subject", LargeBinary),  # the page itself, or one of its rows
    _required("state", Text),  # open, dismissed, resolved
    _required("url", Text),
    _required("stage", Text),
    _required("reason", Text),
    _required("value", Text),
    _required("letter", Text),
    Column("capture_id", LargeBinary),
    Column("version", LargeBinary),  # of the extractor; null where the fetch itself failed
    _required("job_id", BigInteger),
    _required("run_id", BigInteger),
    _required("first_at", Double),
    _required("last_at", Double),
    Index("thresher_dead_letters_page", "source_id", "page", "page_kind", "subject", unique=True),
)

publications = _table(
    "publications",
    _id(),
    _required("source_id", BigInteger),
    _required("run_id", BigInteger),
    _required("tables", Text),
    Column("watermark", Text),
    Column("published_at", Double),  # null while it is being written
)

# The extractions that a source's records stand on. A row holds from `since` to before `until`.
published_pages = _table(
    "published_pages",
    _required("source_id", BigInteger),
    _required("page", LargeBinary),
    _required("page_kind", Text),
    _required("context_id", LargeBinary),
    _required("since", BigInteger),
    Column("until", BigInteger),
    _required("extraction_id", LargeBinary),
    PrimaryKeyConstraint("source_id", "page", "page_kind", "context_id", "since"),
)

versions = _table(
    "versions",
    _required("source_id", BigInteger),
    _required("table_name", Text),
    _required("record_id", LargeBinary),
    _required("since", BigInteger),
    Column("until", BigInteger),
    Column("change", Text),  # created or updated; null where nothing tracked changed
    _required("key", Text),
    _required("data", Text),
    _required("url", Text),
    _required("fetched_at", Double),
    _required("extraction_id", LargeBinary),
    _required("stale", Boolean),
    Column("provenance", Text),  # by field, what other pages said
    PrimaryKeyConstraint("source_id", "table_name", "record_id", "since"),
)

views = _table(
    "views",
    Column("name", Text, primary_key=True),
    _required("source_id", BigInteger),
    _required("table_name", Text),
    _required("definition", Text),
)

log = _table(
    "log",
    _id(),
    _required("run_id", BigInteger),
    _required("at", Double),
    _required("message", Text),
    Index("thresher_log_run", "run_id", "id"),
)

# The outbox. On PostgreSQL ids commit out of order, so a reader's cursor is (txid, id).
events = _table(
    "events",
    _id(),
    _required("txid", BigInteger),
    _required("at", Double),
    _required("type", Text),
    _required("source_id", BigInteger),
    Column("run_id", BigInteger),
    _required("data", Text),
    Index("thresher_events_cursor", "txid", "id"),
    sqlite_autoincrement=True,
)
