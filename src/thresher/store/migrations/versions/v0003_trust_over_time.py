"""Held runs, quarantine, rollback, fingerprints, revisits and blocked hosts."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, Text, text

revision = "0003"
down_revision = "0002"

_COLUMNS = (
    ("sources", "paused", Boolean),
    ("sources", "quarantine", Text),
    ("sources", "quarantined_by_hand", Boolean),
    ("sources", "failures", Integer),
    ("sources", "health", Text),
    ("runs", "held", Boolean),
    ("pages", "revisit", Double),
    ("pages", "fingerprint", LargeBinary),
    ("pages", "changed_at", Double),
    ("pages", "set_aside", Boolean),
    ("extractions", "fingerprint", LargeBinary),
    ("publications", "baseline", Text),
    ("publications", "undoes", BigInteger),
    ("versions", "removed", Boolean),
)
# A version that no other follows was removed, unless its row went on under a new key.
_MARK_REMOVED = """
UPDATE thresher_versions SET removed = TRUE WHERE until IS NOT NULL AND NOT EXISTS (
    SELECT 1 FROM thresher_versions AS next
    WHERE next.source_id = thresher_versions.source_id
    AND next.table_name = thresher_versions.table_name
    AND next.record_id = thresher_versions.record_id AND next.since = thresher_versions.until
) AND (until, table_name) NOT IN (
    SELECT moved.since, moved.table_name FROM thresher_versions AS moved
    WHERE moved.change IS NULL AND NOT EXISTS (
        SELECT 1 FROM thresher_versions AS old
        WHERE old.source_id = moved.source_id AND old.table_name = moved.table_name
        AND old.record_id = moved.record_id AND old.until = moved.since
    )
)
"""


def upgrade() -> None:
    for table, name, type_ in _COLUMNS:
        op.add_column(f"thresher_{table}", Column(name, type_))
    op.execute(_MARK_REMOVED)
    removed = text("removed IS NOT NULL")
    op.create_index("thresher_publications_source", "thresher_publications", ["source_id", "id"])
    op.create_index("thresher_versions_since", "thresher_versions", ["since"])
    op.create_index(
        "thresher_versions_removed",
        "thresher_versions",
        ["until"],
        sqlite_where=removed,
        postgresql_where=removed,
    )
    op.create_table(
        "thresher_blocked_hosts",
        Column("name", Text, primary_key=True),
        Column("reason", Text, nullable=False),
        Column("blocked_at", Double, nullable=False),
    )
    op.create_table(
        "thresher_page_changes",
        Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        Column("source_id", BigInteger, nullable=False),
        Column("page", LargeBinary, nullable=False),
        Column("run_id", BigInteger, nullable=False),
        Column("at", Double, nullable=False),
        Column("old_extraction_id", LargeBinary),
        Column("extraction_id", LargeBinary, nullable=False),
    )
    op.create_index("thresher_page_changes_page", "thresher_page_changes", ["source_id", "page"])


def downgrade() -> None:
    for table in ("page_changes", "blocked_hosts"):
        op.drop_table(f"thresher_{table}")
    for index in ("versions_removed", "versions_since", "publications_source"):
        op.drop_index(f"thresher_{index}")
    for table, name, _ in _COLUMNS:
        op.drop_column(f"thresher_{table}", name)
