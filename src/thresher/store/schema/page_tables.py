"""Pages, their captures, and what was read from them."""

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
)

from thresher.store.schema.base import id_column, required, table, where

UNCLOSED = "state <> 'closed'"

pages = table(
    "pages",
    required("source_id", BigInteger),
    required("id", LargeBinary),
    required("url", Text),
    Column("request", Text),
    required("page_kind", Text),
    required("depth", Integer),
    required("outcome", Text),
    required("streak", Integer),  # failures in a row
    Column("error", Text),
    Column("context", Text),
    Column("lastmod", Text),
    required("seen_run", BigInteger),
    Column("read_run", BigInteger),  # the last that the site answered properly
    Column("checked_at", Double),
    Column("due_at", Double),
    Column("capture_id", LargeBinary),
    Column("extraction_id", LargeBinary),
    Column("revisit", Double),  # the seconds from one visit to the next, as they have adapted
    Column("fingerprint", LargeBinary),
    Column("changed_at", Double),
    Column("set_aside", Boolean),  # it failed so often that it is asked for only once a month
    Column("sent", LargeBinary),  # a digest of the source's headers when it was last asked for
    PrimaryKeyConstraint("source_id", "id"),
)

# Each fetch that moved a page's fingerprint.
page_changes = table(
    "page_changes",
    id_column(),
    required("source_id", BigInteger),
    required("page", LargeBinary),
    required("run_id", BigInteger),
    required("at", Double),
    Column("old_extraction_id", LargeBinary),
    required("extraction_id", LargeBinary),
    Index("thresher_page_changes_page", "source_id", "page"),
)

segments = table(
    "segments",
    Column("name", Text, primary_key=True),
    required("source_id", BigInteger),
    required("size", BigInteger, default=0),  # bytes past this were never committed
    required("state", Text),  # open, sealed, closed or unused: see store/pages/segments.py
    Column("owner", Text),  # who writes it, or uploads it
    Column("lease_until", Double),  # past this, nobody is known to have its file
    Index("thresher_segments_unclosed", "source_id", **where(UNCLOSED)),
)

captures = table(
    "captures",
    Column("id", LargeBinary, primary_key=True),
    required("source_id", BigInteger),
    required("run_id", BigInteger),
    required("url", Text),
    required("status", Integer),
    required("fetched_at", Double),
    required("body_digest", LargeBinary),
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

dry_run_pages = table(
    "dry_run_pages",
    Column("capture_id", LargeBinary, primary_key=True),
    required("run_id", BigInteger),
    required("response", LargeBinary),
)

extractions = table(
    "extractions",
    Column("id", LargeBinary, primary_key=True),
    required("run_id", BigInteger),
    required("capture_id", LargeBinary),
    required("page_kind", Text),
    required("version", LargeBinary),
    required("url", Text),
    required("status", Integer),
    required("fetched_at", Double),
    required("verdict", Text),
    required("row_count", Integer),
    required("partial", Boolean),
    required("context_id", LargeBinary),
    Column("paging", Text),
    Column("links", LargeBinary),
    Column("dead", Text),
    Column("fingerprint", LargeBinary),
    Column("flaw", Text),
)

parts = table(
    "parts",
    required("extraction_id", LargeBinary),
    required("number", Integer),
    required("table_name", Text),
    Column("record_id", LargeBinary),
    Column("key", Text),
    Column("data", Text),  # null for a rejected row
    PrimaryKeyConstraint("extraction_id", "number"),
)

dead_letters = table(
    "dead_letters",
    id_column(),
    required("source_id", BigInteger),
    required("page", LargeBinary),
    required("page_kind", Text),
    required("context", Text),
    required("subject", LargeBinary),  # the page itself, or one of its rows
    required("state", Text),  # open, dismissed, confirmed, resolved
    required("url", Text),
    required("stage", Text),
    required("reason", Text),
    required("value", Text),
    required("letter", Text),
    Column("capture_id", LargeBinary),
    Column("version", LargeBinary),  # of the extractor; null where the fetch itself failed
    required("job_id", BigInteger),
    required("run_id", BigInteger),
    required("first_at", Double),
    required("last_at", Double),
    Column("sightings", Integer),  # the runs in a row in which it read the same
    Column("same_since", Double),
    Column("mended_run", BigInteger),  # it closes when that run is published
    Index("thresher_dead_letters_page", "source_id", "page", "page_kind", "subject", unique=True),
)
