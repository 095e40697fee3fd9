"""The outbox's consumers."""

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    pass
