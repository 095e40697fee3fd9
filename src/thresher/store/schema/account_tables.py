"""The console's keys and sessions, and each person's saved pages and recent searches.

Of each secret only the SHA-256 is kept. A person is an `account`, because a restore clears every
column named `owner`.
"""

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

keys = table(
    "keys",
    id_column(),
    Column("digest", Text, nullable=False, unique=True),
    required("name", Text),
    required("ending", Text),
    required("is_admin", Boolean),
    required("created_at", Double),
    Column("used_at", Double),
    Column("revoked_at", Double),
    Column("made_by", Text),  # null for a key from release 0.1
)

login_links = table(
    "login_links",
    Column("digest", Text, primary_key=True),
    required("expires_at", Double),
)

sessions = table(
    "sessions",
    Column("digest", Text, primary_key=True),
    required("account", Text),
    required("name", Text),
    required("is_admin", Boolean),
    Column("key_id", BigInteger),  # that it was opened with
    Column("rules", Text),  # the digest of the OIDC settings that admitted it
    required("expires_at", Double),
)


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
