"""A run signs in once for all its workers. Each new login is a generation."""

from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, select, update

from thresher.model.run import Run
from thresher.store import runs
from thresher.store.database import insert_new
from thresher.store.schema import cookies, logins


class LoginState(NamedTuple):
    generation: int
    failure: str | None
    token: bytes | None
    is_mine: bool  # the caller is to sign in, and nobody else will meanwhile


def claim_login(conn: Connection, run: Run, stale: int, seconds: float) -> LoginState:
    at = runs.hold(conn, run)
    insert_new(conn, logins, [{"run_id": run.id}])
    row = conn.execute(select(logins).where(logins.c.run_id == run.id)).one()
    is_mine = row.generation <= stale and not row.failure and row.busy_until < at
    if is_mine:
        conn.execute(
            update(logins).where(logins.c.run_id == run.id).values(busy_until=at + seconds)
        )
    return LoginState(row.generation, row.failure, row.token, is_mine)


def sign_out(conn: Connection, run: Run) -> None:
    """Have the run's next worker sign in afresh. None may be at work."""
    for table in (logins, cookies):
        conn.execute(delete(table).where(table.c.run_id == run.id))


def release_login(conn: Connection, run: Run, **values: Any) -> float:
    at = runs.hold(conn, run)
    conn.execute(update(logins).where(logins.c.run_id == run.id).values(busy_until=0, **values))
    return at
