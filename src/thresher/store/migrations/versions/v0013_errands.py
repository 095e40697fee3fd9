"""The console's errands."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer, Text

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.create_table(
        "thresher_errands",
        Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        Column("source_id", BigInteger, nullable=False),
        Column("kind", Text, nullable=False),
        Column("title", Text, nullable=False),
        Column("subjects", Text, nullable=False),
        Column("asked_by", Text, nullable=False),
        Column("asked_at", Double, nullable=False),
        Column("owner", Text, nullable=False),
        Column("lease_until", Double, nullable=False),
        Column("state", Text, nullable=False),
        Column("ended_at", Double),
        Column("run", BigInteger),
        Column("outcome", Text),
    )


def downgrade() -> None:
    op.drop_table("thresher_errands")
