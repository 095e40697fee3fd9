"""What has been published."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    LargeBinary,
    PrimaryKeyConstraint,
    Text,
)

from thresher.store.schema.base import id_column, required, table, where

publications = table(
    "publications",
    id_column(),
    required("source_id", BigInteger),
    required("run_id", BigInteger),
    required("tables", Text),
    Column("watermark", Text),
    Column("published_at", Double),  # null while it is being written
    Column("baseline", Text),  # what the checks need to know of its run
    Column(
        "undoes", BigInteger
    ),  # for a rollback, `run_id`'s publication: it undoes all from that on
    Index("thresher_publications_source", "source_id", "id"),
)

# The extractions that a source's records stand on. A row holds from `since` to before `until`.
published_pages = table(
    "published_pages",
    required("source_id", BigInteger),
    required("page", LargeBinary),
    required("page_kind", Text),
    required("context_id", LargeBinary),
    required("since", BigInteger),
    Column("until", BigInteger),
    required("extraction_id", LargeBinary),
    Column("is_look", Boolean),  # it only adds the records that no page has
    PrimaryKeyConstraint("source_id", "page", "page_kind", "context_id", "since"),
)

# The extractions that a gap keeps in a publication. `page` and `url` are the gap's.
doubts = table(
    "doubts",
    required("publication", BigInteger),
    required("extraction_id", LargeBinary),
    required("source_id", BigInteger),
    required("cause", Text),
    required("page", LargeBinary),
    required("url", Text),
    PrimaryKeyConstraint("publication", "extraction_id"),
)

versions = table(
    "versions",
    required("source_id", BigInteger),
    required("table_name", Text),
    required("record_id", LargeBinary),
    required("since", BigInteger),
    Column("until", BigInteger),
    Column("change", Text),  # created or updated; null where nothing tracked changed
    required("key", Text),
    required("data", Text),
    required("url", Text),
    required("fetched_at", Double),
    required("extraction_id", LargeBinary),
    required("stale", Boolean),
    Column("provenance", Text),  # by field, what other pages said
    Column("removed", Boolean),  # the record itself ended at `until`
    Column("evidence", Text),  # of that
    PrimaryKeyConstraint("source_id", "table_name", "record_id", "since"),
    Index("thresher_versions_since", "since"),
    Index("thresher_versions_removed", "until", **where("removed IS NOT NULL")),
)

views = table(
    "views",
    Column("name", Text, primary_key=True),
    required("source_id", BigInteger),
    required("table_name", Text),
    required("definition", Text),
)
