"""Sources, their revisions and runs, the runs' logs, and the outbox."""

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
)

from thresher.store.schema.base import id_column, required, table, where

sources = table(
    "sources",
    id_column(),
    required("name", Text),
    Column("path", Text),
    Column("revision", LargeBinary),
    required("publication", BigInteger, default=0),  # the newest that readers see
    Column("paused", Boolean),
    Column("quarantine", Text),  # why nothing is published
    Column("quarantined_by_hand", Boolean),
    Column("failures", Integer),  # failed or blocked runs in a row
    Column("health", Text),  # as last announced
    Column("added", Boolean),  # so a run of another definition does not replace `revision`
    Index("thresher_sources_name", "name", unique=True),
)

revisions = table(
    "revisions",
    Column("id", LargeBinary, primary_key=True),
    required("source_id", BigInteger, ForeignKey("thresher_sources.id")),
    required("text", Text),
    required("files", Text),
    required("created_at", Double),
)

runs = table(
    "runs",
    id_column(),
    required("source_id", BigInteger, ForeignKey("thresher_sources.id")),
    required("revision", LargeBinary),
    required("options", Text),
    required("status", Text),
    required("started_at", Double),
    required("fresh_since", Double),  # a page checked since then is not fetched again
    required("admitted", BigInteger, default=0),  # jobs counted against the limit on pages
    Column("ended_at", Double),  # null while it may still be resumed
    required("complete", Boolean, default=False),  # it published all that can be reached
    Column("summary", Text),
    Column("held", Boolean),  # it waits for `publish` or `discard`
    Column("sampled", Boolean),  # it has asked for more pages to settle a doubt
    Column("resumed", Boolean),
    Column("jobs_from", BigInteger),  # no job of it has a lower id
    Column("jobs_to", BigInteger),  # nor a higher one, once it has ended
    Index("thresher_runs_source", "source_id", "id"),
    Index("thresher_runs_unended", "source_id", **where("ended_at IS NULL")),
)

log = table(
    "log",
    id_column(),
    required("run_id", BigInteger),
    required("at", Double),
    required("message", Text),
    Index("thresher_log_run", "run_id", "id"),
)

# The outbox. On PostgreSQL ids commit out of order, so a reader's cursor is (txid, id).
events = table(
    "events",
    id_column(),
    required("txid", BigInteger),
    required("at", Double),
    required("type", Text),
    required("source_id", BigInteger),
    Column("run_id", BigInteger),
    required("data", Text),
    Index("thresher_events_cursor", "txid", "id"),
    sqlite_autoincrement=True,
)
