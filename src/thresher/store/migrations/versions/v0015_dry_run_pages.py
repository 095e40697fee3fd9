"""The pages of a dry run, for as long as it lasts."""

from alembic import op
from sqlalchemy import BigInteger, Column, LargeBinary

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.create_table(
        "thresher_dry_run_pages",
        Column("capture_id", LargeBinary, primary_key=True),
        Column("run_id", BigInteger, nullable=False),
        Column("response", LargeBinary, nullable=False),
    )


def downgrade() -> None:
    op.drop_table("thresher_dry_run_pages")
