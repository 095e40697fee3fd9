"""A session for each proxy, and the health of proxies."""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer, LargeBinary, PrimaryKeyConstraint, Text

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    _rebuild(has_sessions=True)
    op.create_table(
        "thresher_affinities",
        _required("run_id", BigInteger),
        _required("host", Text),
        _required("site", Text),
        _required("state", Text),
        PrimaryKeyConstraint("run_id", "site", "host"),
    )
    op.create_table(
        "thresher_proxies",
        _required("source_id", BigInteger),
        _required("proxy", Text),
        _required("host", Text),
        _required("requests", BigInteger),
        _required("failures", BigInteger),
        _required("strikes", Integer),
        _required("resting_until", Double),
        Column("reason", Text),
        PrimaryKeyConstraint("source_id", "proxy", "host"),
    )


def downgrade() -> None:
    op.drop_table("thresher_proxies")
    op.drop_table("thresher_affinities")
    _rebuild(has_sessions=False)


def _required(name: str, type_: Any) -> Column[Any]:
    return Column(name, type_, nullable=False)


def _rebuild(*, has_sessions: bool) -> None:
    """Make two tables anew, since SQLite cannot change a primary key. Session 0 is kept."""
    cookies = [
        _required("id", LargeBinary),
        _required("sealed", LargeBinary),
        _required("set_at", Double),
    ]
    logins = [
        _required("generation", Integer),
        _required("busy_until", Double),
        Column("failure", Text),
        Column("token", LargeBinary),
    ]
    for table, columns, key in (
        ("thresher_cookies", cookies, ["id"]),
        ("thresher_logins", logins, []),
    ):
        owner = [_required("run_id", BigInteger)]
        owner += [_required("session", Integer)] * has_sessions
        names = ", ".join(["run_id", *(column.name for column in columns)])
        old = f"SELECT {names} FROM {table}" + ("" if has_sessions else " WHERE session = 0")
        op.execute(f"CREATE TABLE {table}_kept AS {old}")
        op.drop_table(table)
        primary_key = PrimaryKeyConstraint(*(column.name for column in owner), *key)
        op.create_table(table, *owner, *columns, primary_key)
        into, values = (f"{names}, session", f"{names}, 0") if has_sessions else (names, names)
        op.execute(f"INSERT INTO {table} ({into}) SELECT {values} FROM {table}_kept")
        op.drop_table(f"{table}_kept")
