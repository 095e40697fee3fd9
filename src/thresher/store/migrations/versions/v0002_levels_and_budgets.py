"""The level of each job, attempt and capture, and what is spent at providers."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, Text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for table, name, type_ in (
        ("jobs", "level", Text),
        ("jobs", "refusal", Text),
        ("jobs", "paid_failures", Integer),
        ("attempts", "level", Text),
        ("attempts", "credits", BigInteger),
        ("captures", "level", Text),
    ):
        op.add_column(f"thresher_{table}", Column(name, type_))
    op.create_table(
        "thresher_levels",
        Column("source_id", BigInteger, primary_key=True),
        Column("host", Text, primary_key=True),
        Column("page_kind", Text, primary_key=True),
        Column("level", Text, nullable=False),
        Column("gap", Integer, nullable=False),
        Column("pages_left", Integer, nullable=False),
        Column("tried_at", Double, nullable=False),
    )
    op.create_table(
        "thresher_providers",
        Column("name", Text, primary_key=True),
        Column("daily_budget", BigInteger),
        Column("throttled_until", Double, nullable=False),
        Column("off_until", Double, nullable=False),
    )
    op.create_table(
        "thresher_spending",
        Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        Column("provider", Text, nullable=False),
        Column("day", Integer, nullable=False),
        Column("source", Text, nullable=False),
        Column("run", BigInteger),
        Column("url", Text, nullable=False),
        Column("credits", BigInteger, nullable=False),
        Column("settled", Boolean, nullable=False),
        Column("caller", Text),
    )
    op.create_index("thresher_spending_day", "thresher_spending", ["day", "provider"])
    op.create_index("thresher_spending_run", "thresher_spending", ["run"])


def downgrade() -> None:
    for table in ("spending", "providers", "levels"):
        op.drop_table(f"thresher_{table}")
    for table, names in (
        ("jobs", ("level", "refusal", "paid_failures")),
        ("attempts", ("level", "credits")),
        ("captures", ("level",)),
    ):
        for name in names:
            op.drop_column(f"thresher_{table}", name)
