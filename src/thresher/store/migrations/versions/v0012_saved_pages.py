"""Saved pages and recent searches."""

from alembic import op
from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    Integer,
    LargeBinary,
    PrimaryKeyConstraint,
    Text,
    text,
)

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.create_table(
        "thresher_private_sources",
        Column("source_id", BigInteger, primary_key=True, autoincrement=False),
        Column("account", Text, nullable=False),
        Column("changed_at", Double, nullable=False),
    )
    op.create_table(
        "thresher_saved",
        Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        Column("source_id", BigInteger, nullable=False),
        Column("page", LargeBinary, nullable=False),
        Column("url", Text, nullable=False),
        Column("asked_at", Double, nullable=False),
        Column("state", Text, nullable=False),
        Column("error", Text),
        Column("job_id", BigInteger),
        Column("final_page", LargeBinary),
        sqlite_autoincrement=True,
    )
    op.create_index("thresher_saved_page", "thresher_saved", ["source_id", "page"], unique=True)
    op.create_index("thresher_saved_history", "thresher_saved", ["source_id", "asked_at"])
    queued = text("state = 'queued'")
    op.create_index(
        "thresher_saved_queued",
        "thresher_saved",
        ["source_id"],
        sqlite_where=queued,
        postgresql_where=queued,
    )
    op.create_table(
        "thresher_searches",
        Column("account", Text, nullable=False),
        Column("query", Text, nullable=False),
        Column("at", Double, nullable=False),
        Column("results", BigInteger, nullable=False),
        PrimaryKeyConstraint("account", "query"),
    )


def downgrade() -> None:
    op.drop_table("thresher_searches")
    op.drop_table("thresher_saved")
    op.drop_table("thresher_private_sources")
