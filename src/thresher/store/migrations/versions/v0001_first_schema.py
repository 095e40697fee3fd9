"""The first schema."""

from typing import Any

from alembic import op
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Integer,
    LargeBinary,
    Text,
    text,
)

revision = "0001"
down_revision = None

_ID = BigInteger().with_variant(Integer, "sqlite")


def _key(name: str, type_: Any) -> Column[Any]:
    return Column(name, type_, primary_key=True)


def _required(name: str, type_: Any, *more: Any) -> Column[Any]:
    return Column(name, type_, *more, nullable=False)


def _where(condition: str) -> dict[str, Any]:
    return {"sqlite_where": text(condition), "postgresql_where": text(condition)}


def upgrade() -> None:
    op.create_table(
        "thresher_sources",
        _key("id", _ID),
        _required("name", Text),
        Column("path", Text),
        Column("revision", LargeBinary),
        _required("publication", BigInteger),
    )
    op.create_index("thresher_sources_name", "thresher_sources", ["name"], unique=True)
    op.create_table(
        "thresher_revisions",
        _key("id", LargeBinary),
        _required("source_id", BigInteger, ForeignKey("thresher_sources.id")),
        _required("text", Text),
        _required("files", Text),
        _required("created_at", Double),
    )
    op.create_table(
        "thresher_runs",
        _key("id", _ID),
        _required("source_id", BigInteger, ForeignKey("thresher_sources.id")),
        _required("revision", LargeBinary),
        _required("options", Text),
        _required("status", Text),
        _required("started_at", Double),
        _required("fresh_since", Double),
        _required("admitted", BigInteger),
        Column("owner", Text),
        Column("lease_until", Double),
        Column("ended_at", Double),
        _required("complete", Boolean),
        Column("summary", Text),
    )
    op.create_index("thresher_runs_source", "thresher_runs", ["source_id", "id"])
    op.create_table(
        "thresher_hosts",
        _key("name", Text),
        Column("owner", Text),
        _required("epoch", BigInteger),
        _required("lease_until", Double),
        _required("next_send_at", Double),
        _required("interval", Double),
        _required("strikes", Integer),
        Column("reason", Text),
    )
    op.create_index(
        "thresher_hosts_owner", "thresher_hosts", ["owner"], **_where("owner IS NOT NULL")
    )
    op.create_table(
        "thresher_queues",
        _key("run_id", BigInteger),
        _key("host", Text),
        Column("ready_at", Double),
        _required("leased", Boolean),
        _required("interval", Double),
        _required("concurrency", Integer),
        _required("deferrals", Integer),
        _required("setup_failures", Integer),
        Column("deferred_since", Double),
        Column("given_up", Text),
    )
    op.create_index(
        "thresher_queues_host", "thresher_queues", ["host"], **_where("ready_at IS NOT NULL")
    )
    op.create_table(
        "thresher_robots",
        _key("origin", Text),
        _required("host", Text),
        _required("rules", Text),
        _required("fetched_at", Double),
    )
    op.create_index("thresher_robots_host", "thresher_robots", ["host"])
    op.create_table(
        "thresher_cookies",
        _key("run_id", BigInteger),
        _key("id", LargeBinary),
        _required("sealed", LargeBinary),
        _required("set_at", Double),
    )
    op.create_table(
        "thresher_logins",
        _key("run_id", BigInteger),
        _required("generation", Integer),
        _required("busy_until", Double),
        Column("failure", Text),
        Column("token", LargeBinary),
    )
    op.create_table(
        "thresher_jobs",
        _key("id", _ID),
        _required("run_id", BigInteger),
        _required("page", LargeBinary),
        _required("page_kind", Text),
        _required("context_id", LargeBinary),
        Column("context", Text),
        _required("format", Integer),
        _required("kind", Text),
        _required("host", Text),
        _required("url", Text),
        Column("request", Text),
        _required("state", Text),
        _required("priority", Integer),
        Column("due_at", Double),
        _required("admitted", Boolean),
        Column("parent_id", BigInteger),
        Column("flow_id", BigInteger),
        _required("depth", Integer),
        Column("trail", Text),
        _required("attempts", Integer),
        _required("crashes", Integer),
        Column("outcome", Text),
        Column("fetched_as", Text),
        Column("extraction_id", LargeBinary),
        _required("whole", Boolean),
        _required("fell_back", Boolean),
        Column("followed_depth", Integer),
        Column("target_page", LargeBinary),
        Column("target_kind", Text),
        Column("ended_at", Double),
    )
    op.create_index(
        "thresher_jobs_due",
        "thresher_jobs",
        ["run_id", "host", text("priority DESC"), "id"],
        **_where("due_at IS NOT NULL"),
    )
    op.create_index(
        "thresher_jobs_indexes",
        "thresher_jobs",
        ["run_id"],
        **_where("outcome IS NULL AND priority > 900000000"),
    )
    op.create_index(
        "thresher_jobs_page",
        "thresher_jobs",
        ["run_id", "page", "page_kind", "context_id"],
        unique=True,
    )
    op.create_table(
        "thresher_attempts",
        _key("id", _ID),
        _required("job_id", BigInteger),
        _required("ended_at", Double),
        _required("seconds", Double),
        _required("outcome", Text),
        Column("status", Integer),
        Column("capture_id", LargeBinary),
        Column("errors", Text),
    )
    op.create_index("thresher_attempts_job", "thresher_attempts", ["job_id"])
    op.create_table(
        "thresher_skips",
        _key("run_id", BigInteger),
        _key("page", LargeBinary),
        _required("url", Text),
        _required("reason", Text),
    )
    op.create_table(
        "thresher_pages",
        _key("source_id", BigInteger),
        _key("id", LargeBinary),
        _required("url", Text),
        Column("request", Text),
        _required("page_kind", Text),
        _required("depth", Integer),
        _required("outcome", Text),
        _required("streak", Integer),
        Column("error", Text),
        Column("context", Text),
        Column("lastmod", Text),
        _required("seen_run", BigInteger),
        Column("read_run", BigInteger),
        Column("checked_at", Double),
        Column("due_at", Double),
        Column("capture_id", LargeBinary),
        Column("extraction_id", LargeBinary),
    )
    op.create_table(
        "thresher_segments",
        _key("name", Text),
        _required("source_id", BigInteger),
        _required("size", BigInteger),
        _required("state", Text),
    )
    op.create_table(
        "thresher_captures",
        _key("id", LargeBinary),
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
    )
    op.create_table(
        "thresher_extractions",
        _key("id", LargeBinary),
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
    op.create_table(
        "thresher_parts",
        _key("extraction_id", LargeBinary),
        _key("number", Integer),
        _required("table_name", Text),
        Column("record_id", LargeBinary),
        Column("key", Text),
        Column("data", Text),
    )
    op.create_table(
        "thresher_dead_letters",
        _key("id", _ID),
        _required("source_id", BigInteger),
        _required("page", LargeBinary),
        _required("page_kind", Text),
        _required("context", Text),
        _required("subject", LargeBinary),
        _required("state", Text),
        _required("url", Text),
        _required("stage", Text),
        _required("reason", Text),
        _required("value", Text),
        _required("letter", Text),
        Column("capture_id", LargeBinary),
        Column("version", LargeBinary),
        _required("job_id", BigInteger),
        _required("run_id", BigInteger),
        _required("first_at", Double),
        _required("last_at", Double),
    )
    op.create_index(
        "thresher_dead_letters_page",
        "thresher_dead_letters",
        ["source_id", "page", "page_kind", "subject"],
        unique=True,
    )
    op.create_table(
        "thresher_publications",
        _key("id", _ID),
        _required("source_id", BigInteger),
        _required("run_id", BigInteger),
        _required("tables", Text),
        Column("watermark", Text),
        Column("published_at", Double),
    )
    op.create_table(
        "thresher_published_pages",
        _key("source_id", BigInteger),
        _key("page", LargeBinary),
        _key("page_kind", Text),
        _key("context_id", LargeBinary),
        _key("since", BigInteger),
        Column("until", BigInteger),
        _required("extraction_id", LargeBinary),
    )
    op.create_table(
        "thresher_versions",
        _key("source_id", BigInteger),
        _key("table_name", Text),
        _key("record_id", LargeBinary),
        _key("since", BigInteger),
        Column("until", BigInteger),
        Column("change", Text),
        _required("key", Text),
        _required("data", Text),
        _required("url", Text),
        _required("fetched_at", Double),
        _required("extraction_id", LargeBinary),
        _required("stale", Boolean),
        Column("provenance", Text),
    )
    op.create_table(
        "thresher_views",
        _key("name", Text),
        _required("source_id", BigInteger),
        _required("table_name", Text),
        _required("definition", Text),
    )
    op.create_table(
        "thresher_log",
        _key("id", _ID),
        _required("run_id", BigInteger),
        _required("at", Double),
        _required("message", Text),
    )
    op.create_index("thresher_log_run", "thresher_log", ["run_id", "id"])
    op.create_table(
        "thresher_events",
        _key("id", _ID),
        _required("txid", BigInteger),
        _required("at", Double),
        _required("type", Text),
        _required("source_id", BigInteger),
        Column("run_id", BigInteger),
        _required("data", Text),
        sqlite_autoincrement=True,
    )
    op.create_index("thresher_events_cursor", "thresher_events", ["txid", "id"])


def downgrade() -> None:
    raise NotImplementedError("there is no schema before the first")
