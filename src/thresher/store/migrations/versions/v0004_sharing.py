"""Tables that several sources feed."""

from alembic import op
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Integer,
    LargeBinary,
    PrimaryKeyConstraint,
    Text,
    text,
)

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "thresher_feeders",
        Column("source_id", BigInteger, nullable=False),
        Column("publication", BigInteger, nullable=False),
        Column("revision", LargeBinary, nullable=False),
        Column("feeds", Text, nullable=False),
        PrimaryKeyConstraint("source_id"),
    )
    op.create_table(
        "thresher_shared_tables",
        Column("source_id", BigInteger, nullable=False),
        Column("decisions", BigInteger, nullable=False),
        Column("basis", Text, nullable=False),
        Column("searched", Boolean, nullable=False),
        Column("owner", Text),
        Column("lease_until", Double, nullable=False),
        PrimaryKeyConstraint("source_id"),
    )
    op.create_table(
        "thresher_members",
        Column("shared_id", BigInteger, primary_key=True),
        Column("source_id", BigInteger, primary_key=True),
        Column("record_id", LargeBinary, primary_key=True),
        Column("since", BigInteger, nullable=False),
        Column("value", Text),
        Column("value_id", LargeBinary),
        Column("valued_at", BigInteger, nullable=False),
        Column("identity", Text, nullable=False),
        Column("identity_id", LargeBinary, nullable=False),
        Column("merged_into", Text),
        Column("group_id", LargeBinary, nullable=False),
        Column("forwards", LargeBinary),
        Column("backwards", LargeBinary),
        Column("by_word", LargeBinary),
    )
    op.create_index("thresher_members_value", "thresher_members", ["shared_id", "value_id"])
    op.create_index("thresher_members_identity", "thresher_members", ["shared_id", "identity_id"])
    merged = text("merged_into IS NOT NULL")
    op.create_index(
        "thresher_members_merged",
        "thresher_members",
        ["shared_id"],
        sqlite_where=merged,
        postgresql_where=merged,
    )
    op.create_table(
        "thresher_matches",
        Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        Column("shared_id", BigInteger, nullable=False),
        Column("pair", LargeBinary, nullable=False),
        Column("one", Text, nullable=False),
        Column("other", Text, nullable=False),
        Column("similarity", Double, nullable=False),
        Column("state", Text, nullable=False),
        Column("search", Text, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("thresher_matches_pair", "thresher_matches", ["shared_id", "pair"], unique=True)


def downgrade() -> None:
    for table in ("matches", "members", "shared_tables", "feeders"):
        op.drop_table(f"thresher_{table}")
