"""The outbox's consumers."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer, Text

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "thresher_consumers",
        Column("name", Text, primary_key=True),
        Column("txid", BigInteger, nullable=False),
        Column("event_id", BigInteger, nullable=False),
        Column("item", BigInteger, nullable=False),
        Column("owner", Text),
        Column("lease_until", Double, nullable=False),
        Column("failures", Integer, nullable=False),
        Column("refusals", Integer, nullable=False),
        Column("retry_at", Double, nullable=False),
        Column("skipped", BigInteger, nullable=False),
        Column("error", Text),
        Column("error_at", Double),
    )
    op.create_table(
        "thresher_webhooks",
        Column("name", Text, primary_key=True),
        Column("url", Text, nullable=False),
        Column("secret", Text),
        Column("shown_url", Text, nullable=False),
        Column("format", Text, nullable=False),
        Column("events", Text, nullable=False),
        Column("sources", Text, nullable=False),
    )


def downgrade() -> None:
    for table in ("webhooks", "consumers"):
        op.drop_table(f"thresher_{table}")
