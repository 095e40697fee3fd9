"""The console's keys, login links and sessions."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, Text

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "thresher_keys",
        Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        Column("digest", Text, nullable=False, unique=True),
        Column("name", Text, nullable=False),
        Column("ending", Text, nullable=False),
        Column("is_admin", Boolean, nullable=False),
        Column("created_at", Double, nullable=False),
        Column("used_at", Double),
        Column("revoked_at", Double),
    )
    op.create_table(
        "thresher_login_links",
        Column("digest", Text, primary_key=True),
        Column("expires_at", Double, nullable=False),
    )
    op.create_table(
        "thresher_sessions",
        Column("digest", Text, primary_key=True),
        Column("account", Text, nullable=False),
        Column("name", Text, nullable=False),
        Column("is_admin", Boolean, nullable=False),
        Column("key_id", BigInteger),
        Column("rules", Text),
        Column("expires_at", Double, nullable=False),
    )


def downgrade() -> None:
    op.drop_table("thresher_sessions")
    op.drop_table("thresher_login_links")
    op.drop_table("thresher_keys")
