"""What belongs to one person: saved pages and recent searches.

The person is an `account`, since a restore takes a column named `owner` for a process's lease.
"""

from sqlalchemy import BigInteger, Column, Double, Index, LargeBinary, PrimaryKeyConstraint, Text

from thresher.store.schema.base import id_column, required, table, where

UNSETTLED = "state = 'queued'"

# Each account's pages are fetched by a source of its own, which has no current revision.
private_sources = table(
    "private_sources",
    Column("source_id", BigInteger, primary_key=True, autoincrement=False),
    required("account", Text),
    required("changed_at", Double),
)

saved = table(
    "saved",
    id_column(),
    required("source_id", BigInteger),
    required("page", LargeBinary),
    required("url", Text),
    required("asked_at", Double),
    required("state", Text),  # queued, saved, failed
    Column("error", Text),
    Column("job_id", BigInteger),  # null until a run has it
    Column("final_page", LargeBinary),  # where its redirects ended, when it was last saved
    Index("thresher_saved_page", "source_id", "page", unique=True),
    Index("thresher_saved_history", "source_id", "asked_at"),
    Index("thresher_saved_queued", "source_id", **where(UNSETTLED)),
    sqlite_autoincrement=True,
)

searches = table(
    "searches",
    required("account", Text),
    required("query", Text),
    required("at", Double),
    required("results", BigInteger),
    PrimaryKeyConstraint("account", "query"),
)
