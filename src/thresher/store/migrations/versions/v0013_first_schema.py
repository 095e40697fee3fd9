"""The schema of release 0.1."""

from typing import Any

from alembic import op
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    Text,
    text,
)

revision = "0013"
down_revision = None

_ID = BigInteger().with_variant(Integer, "sqlite")


def _table(name: str, *items: Any, **options: Any) -> None:
    op.create_table(f"thresher_{name}", *items, **options)


def _key(name: str, type_: Any, **options: Any) -> Column[Any]:
    return Column(name, type_, primary_key=True, **options)


def _required(name: str, type_: Any, *more: Any, **options: Any) -> Column[Any]:
    return Column(name, type_, *more, nullable=False, **options)


def _index(name: str, *columns: Any, where: str | None = None, unique: bool = False) -> Index:
    only = text(where) if where else None
    return Index(
        f"thresher_{name}", *columns, unique=unique, sqlite_where=only, postgresql_where=only
    )


def upgrade() -> None:
    _table(
        "sources",
        _key("id", _ID),
        _required("name", Text),
        Column("path", Text),
        Column("revision", LargeBinary),
        _required("publication", BigInteger),
        Column("paused", Boolean),
        Column("quarantine", Text),
        Column("quarantined_by_hand", Boolean),
        Column("failures", Integer),
        Column("health", Text),
        Column("added", Boolean),
        _index("sources_name", "name", unique=True),
    )
    _table(
        "keys",
        _key("id", _ID),
        _required("digest", Text, unique=True),
        _required("name", Text),
        _required("ending", Text),
        _required("is_admin", Boolean),
        _required("created_at", Double),
        Column("used_at", Double),
        Column("revoked_at", Double),
    )
    _table("login_links", _key("digest", Text), _required("expires_at", Double))
    _table(
        "sessions",
        _key("digest", Text),
        _required("account", Text),
        _required("name", Text),
        _required("is_admin", Boolean),
        Column("key_id", BigInteger),
        Column("rules", Text),
        _required("expires_at", Double),
    )
    _table(
        "consumers",
        _key("name", Text),
        _required("txid", BigInteger),
        _required("event_id", BigInteger),
        _required("item", BigInteger),
        Column("owner", Text),
        _required("lease_until", Double),
        _required("failures", Integer),
        _required("refusals", Integer),
        _required("retry_at", Double),
        _required("skipped", BigInteger),
        Column("error", Text),
        Column("error_at", Double),
    )
    _table(
        "webhooks",
        _key("name", Text),
        _required("url", Text),
        Column("secret", Text),
        _required("shown_url", Text),
        _required("format", Text),
        _required("events", Text),
        _required("sources", Text),
    )
    _table(
        "errands",
        _key("id", _ID),
        _required("source_id", BigInteger),
        _required("kind", Text),
        _required("title", Text),
        _required("subjects", Text),
        _required("asked_by", Text),
        _required("asked_at", Double),
        _required("owner", Text),
        _required("lease_until", Double),
        _required("state", Text),
        Column("ended_at", Double),
        Column("run", BigInteger),
        Column("outcome", Text),
    )
    _table(
        "workers",
        _key("owner", Text),
        _required("kinds", Text),
        _required("allows_parsers", Boolean),
        _required("version", Text),
        _required("started_at", Double),
        _required("lease_until", Double),
    )
    _table(
        "shifts",
        _key("owner", Text),
        _required("run_id", BigInteger),
        _required("kinds", Text),
        _required("strained", Boolean),
        _required("lease_until", Double),
    )
    _table("facts", _key("name", Text), Column("value", Text))
    _table("put_off", _key("source", Text))
    _table(
        "jobs",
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
        Column("level", Text),
        Column("refusal", Text),
        Column("paid_failures", Integer),
        Column("refetched", Boolean),
        _index(
            "jobs_downloads", "run_id", "host", where="due_at IS NOT NULL AND kind = 'download'"
        ),
        _index(
            "jobs_due", "run_id", "host", text("priority DESC"), "id", where="due_at IS NOT NULL"
        ),
        _index("jobs_flow", "flow_id", "parent_id", "id"),
        _index("jobs_in_hand", "run_id", where="due_at IS NULL AND outcome IS NULL"),
        _index("jobs_indexes", "run_id", where="outcome IS NULL AND priority > 900000000"),
        _index("jobs_page", "run_id", "page", "page_kind", "context_id", unique=True),
        _index(
            "jobs_undone",
            "flow_id",
            "outcome",
            where="flow_id IS NOT NULL"
            " AND (outcome IS NULL OR outcome IN ('failed', 'unarchived'))",
        ),
        _index(
            "jobs_unusual",
            "outcome",
            "id",
            where="(outcome IN ('failed', 'gone', 'disallowed', 'redirected', 'unarchived',"
            " 'carried') OR (outcome IS NULL AND attempts > 0))",
        ),
    )
    _table(
        "attempts",
        _key("id", _ID),
        _required("job_id", BigInteger),
        _required("ended_at", Double),
        _required("seconds", Double),
        _required("outcome", Text),
        Column("status", Integer),
        Column("capture_id", LargeBinary),
        Column("errors", Text),
        Column("level", Text),
        Column("credits", BigInteger),
        _index("attempts_job", "job_id"),
    )
    _table(
        "skips",
        _key("run_id", BigInteger),
        _key("page", LargeBinary),
        _required("url", Text),
        _required("reason", Text),
    )
    _table(
        "private_sources",
        _key("source_id", BigInteger, autoincrement=False),
        _required("account", Text),
        _required("changed_at", Double),
    )
    _table(
        "saved",
        _key("id", _ID),
        _required("source_id", BigInteger),
        _required("page", LargeBinary),
        _required("url", Text),
        _required("asked_at", Double),
        _required("state", Text),
        Column("error", Text),
        Column("job_id", BigInteger),
        Column("final_page", LargeBinary),
        _index("saved_history", "source_id", "asked_at"),
        _index("saved_page", "source_id", "page", unique=True),
        _index("saved_queued", "source_id", where="state = 'queued'"),
        sqlite_autoincrement=True,
    )
    _table(
        "searches",
        _key("account", Text),
        _key("query", Text),
        _required("at", Double),
        _required("results", BigInteger),
    )
    _table(
        "revisions",
        _key("id", LargeBinary),
        _required("source_id", BigInteger, ForeignKey("thresher_sources.id")),
        _required("text", Text),
        _required("files", Text),
        _required("created_at", Double),
    )
    _table(
        "runs",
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
        Column("held", Boolean),
        Column("sampled", Boolean),
        Column("resumed", Boolean),
        Column("jobs_from", BigInteger),
        Column("jobs_to", BigInteger),
        _index("runs_aborted", "source_id", where="status = 'aborted' AND ended_at IS NOT NULL"),
        _index("runs_held", "source_id", where="held IS NOT NULL"),
        _index("runs_owner", "owner", where="owner IS NOT NULL"),
        _index("runs_source", "source_id", "id"),
    )
    _table(
        "log",
        _key("id", _ID),
        _required("run_id", BigInteger),
        _required("at", Double),
        _required("message", Text),
        _index("log_run", "run_id", "id"),
    )
    _table(
        "events",
        _key("id", _ID),
        _required("txid", BigInteger),
        _required("at", Double),
        _required("type", Text),
        _required("source_id", BigInteger),
        Column("run_id", BigInteger),
        _required("data", Text),
        _index("events_cursor", "txid", "id"),
        sqlite_autoincrement=True,
    )
    _table(
        "counters",
        _key("source_id", BigInteger),
        _key("name", Text),
        _key("label", Text),
        _key("sublabel", Text),
        _required("total", BigInteger),
    )
    _table("event_counts", _key("id", _ID), _required("type", Text), _required("total", BigInteger))
    _table(
        "timetables",
        _key("source_id", BigInteger, autoincrement=False),
        Column("timetable", Text),
        Column("next_at", Double),
        Column("planned_on", Text),
        _required("failures", Integer),
        _required("retry_at", Double),
        Column("error", Text),
    )
    _table(
        "firings",
        _key("source_id", BigInteger),
        _key("cadence", Text),
        _required("rule", Text),
        Column("counted_to", Double),
        Column("next_at", Double),
        Column("last_at", Double),
        _required("owed", Boolean),
    )
    _table(
        "requests",
        _key("source_id", BigInteger),
        _key("taken", Boolean),
        _required("kind", Text),
        _required("by_hand", Boolean),
        _required("first_at", Double),
        _required("last_at", Double),
        Column("owner", Text),
    )
    _table("schedulers", _key("owner", Text), _required("lease_until", Double))
    _table(
        "chores",
        _key("name", Text),
        Column("last_at", Double),
        Column("owner", Text),
        Column("error", Text),
    )
    _table(
        "feeders",
        _key("source_id", BigInteger),
        _required("publication", BigInteger),
        _required("revision", LargeBinary),
        _required("feeds", Text),
    )
    _table(
        "shared_tables",
        _key("source_id", BigInteger),
        _required("decisions", BigInteger),
        _required("basis", Text),
        _required("searched", Boolean),
        Column("owner", Text),
        _required("lease_until", Double),
    )
    _table(
        "members",
        _key("shared_id", BigInteger),
        _key("source_id", BigInteger),
        _key("record_id", LargeBinary),
        _required("since", BigInteger),
        Column("value", Text),
        Column("value_id", LargeBinary),
        _required("valued_at", BigInteger),
        _required("identity", Text),
        _required("identity_id", LargeBinary),
        Column("merged_into", Text),
        _required("group_id", LargeBinary),
        Column("forwards", LargeBinary),
        Column("backwards", LargeBinary),
        Column("by_word", LargeBinary),
        _index("members_identity", "shared_id", "identity_id"),
        _index("members_merged", "shared_id", where="merged_into IS NOT NULL"),
        _index("members_value", "shared_id", "value_id"),
    )
    _table(
        "matches",
        _key("id", _ID),
        _required("shared_id", BigInteger),
        _required("pair", LargeBinary),
        _required("one", Text),
        _required("other", Text),
        _required("similarity", Double),
        _required("state", Text),
        _required("search", Text),
        _index("matches_pair", "shared_id", "pair", unique=True),
        sqlite_autoincrement=True,
    )
    _table(
        "pages",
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
        Column("revisit", Double),
        Column("fingerprint", LargeBinary),
        Column("changed_at", Double),
        Column("set_aside", Boolean),
    )
    _table(
        "page_changes",
        _key("id", _ID),
        _required("source_id", BigInteger),
        _required("page", LargeBinary),
        _required("run_id", BigInteger),
        _required("at", Double),
        Column("old_extraction_id", LargeBinary),
        _required("extraction_id", LargeBinary),
        _index("page_changes_page", "source_id", "page"),
    )
    _table(
        "segments",
        _key("name", Text),
        _required("source_id", BigInteger),
        _required("size", BigInteger),
        _required("state", Text),
        Column("owner", Text),
        Column("lease_until", Double),
        _index("segments_unclosed", "source_id", where="state <> 'closed'"),
    )
    _table(
        "captures",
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
        Column("level", Text),
        _index("captures_source", "source_id"),
    )
    _table(
        "extractions",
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
        Column("fingerprint", LargeBinary),
        _index("extractions_run", "run_id"),
    )
    _table(
        "parts",
        _key("extraction_id", LargeBinary),
        _key("number", Integer),
        _required("table_name", Text),
        Column("record_id", LargeBinary),
        Column("key", Text),
        Column("data", Text),
    )
    _table(
        "dead_letters",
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
        _index("dead_letters_page", "source_id", "page", "page_kind", "subject", unique=True),
    )
    _table(
        "quality_reports",
        _key("id", _ID),
        _required("source_id", BigInteger),
        _required("at", Double),
        _required("report", Text),
        _index("quality_reports_source", "source_id", "at"),
    )
    _table(
        "snapshots",
        _key("source_id", BigInteger),
        _key("day", Integer),
        _required("snapshot", Text),
        _required("announced", Boolean),
    )
    _table(
        "rollups",
        _key("source_id", BigInteger),
        _key("bucket", BigInteger),
        _key("level", Text),
        _key("outcome", Text),
        _required("attempts", BigInteger),
        _required("seconds", Double),
        _required("credits", BigInteger),
    )
    _table(
        "rollup_marks",
        _key("run_id", BigInteger),
        _required("attempt_id", BigInteger),
        _required("done", Boolean),
    )
    _table(
        "providers",
        _key("name", Text),
        Column("daily_budget", BigInteger),
        _required("throttled_until", Double),
        _required("off_until", Double),
    )
    _table(
        "spending",
        _key("id", _ID),
        _required("provider", Text),
        _required("day", Integer),
        _required("source", Text),
        Column("run", BigInteger),
        _required("url", Text),
        _required("credits", BigInteger),
        _required("settled", Boolean),
        Column("caller", Text),
        _index("spending_day", "day", "provider"),
        _index("spending_run", "run"),
    )
    _table(
        "publications",
        _key("id", _ID),
        _required("source_id", BigInteger),
        _required("run_id", BigInteger),
        _required("tables", Text),
        Column("watermark", Text),
        Column("published_at", Double),
        Column("baseline", Text),
        Column("undoes", BigInteger),
        _index("publications_source", "source_id", "id"),
    )
    _table(
        "published_pages",
        _key("source_id", BigInteger),
        _key("page", LargeBinary),
        _key("page_kind", Text),
        _key("context_id", LargeBinary),
        _key("since", BigInteger),
        Column("until", BigInteger),
        _required("extraction_id", LargeBinary),
    )
    _table(
        "versions",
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
        Column("removed", Boolean),
        _index("versions_removed", "until", where="removed IS NOT NULL"),
        _index("versions_since", "since"),
    )
    _table(
        "views",
        _key("name", Text),
        _required("source_id", BigInteger),
        _required("table_name", Text),
        _required("definition", Text),
    )
    _table(
        "hosts",
        _key("name", Text),
        Column("owner", Text),
        _required("epoch", BigInteger),
        _required("lease_until", Double),
        _required("next_send_at", Double),
        _required("interval", Double),
        _required("strikes", Integer),
        Column("reason", Text),
        _index("hosts_owner", "owner", where="owner IS NOT NULL"),
    )
    _table(
        "blocked_hosts",
        _key("name", Text),
        _required("reason", Text),
        _required("blocked_at", Double),
    )
    _table(
        "queues",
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
        _index("queues_host", "host", where="ready_at IS NOT NULL"),
    )
    _table(
        "robots",
        _key("origin", Text),
        _required("host", Text),
        _required("rules", Text),
        _required("fetched_at", Double),
        _index("robots_host", "host"),
    )
    _table(
        "levels",
        _key("source_id", BigInteger),
        _key("host", Text),
        _key("page_kind", Text),
        _required("level", Text),
        _required("gap", Integer),
        _required("pages_left", Integer),
        _required("tried_at", Double),
    )
    _table(
        "cookies",
        _key("run_id", BigInteger),
        _key("id", LargeBinary),
        _required("sealed", LargeBinary),
        _required("set_at", Double),
    )
    _table(
        "logins",
        _key("run_id", BigInteger),
        _required("generation", Integer),
        _required("busy_until", Double),
        Column("failure", Text),
        Column("token", LargeBinary),
    )
