"""The cookies and the login that a run's workers share.

A run signs in once for all its workers. Each new login is a generation.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, select, update

from thresher.model.run import Run
from thresher.store import runs
from thresher.store.database import insert_new, insert_or_replace
from thresher.store.schema import cookies, logins


class LoginState(NamedTuple):
    """A run's login, as one worker finds it."""

    generation: int
    failure: str | None
    token: bytes | None
    is_claimed: bool  # the caller is to sign in, and nobody else will meanwhile


def claim_login(conn: Connection, run: Run, stale: int, seconds: float) -> LoginState:
    """Return the run's login, and claim its renewal if it is no newer than generation `stale`.

    The claim lapses after `seconds`, in case its worker dies.
    """
    at = runs.renew_lease(conn, run)
    insert_new(conn, logins, [{"run_id": run.id}])
    row = conn.execute(select(logins).where(logins.c.run_id == run.id)).one()
    is_claimed = row.generation <= stale and not row.failure and row.busy_until < at
    if is_claimed:
        conn.execute(
            update(logins).where(logins.c.run_id == run.id).values(busy_until=at + seconds)
        )
    return LoginState(row.generation, row.failure, row.token, is_claimed)


def sign_out(conn: Connection, run: Run) -> None:
    """Delete a run's login and cookies, so that it signs in afresh. No worker may be at work."""
    for table in (logins, cookies):
        conn.execute(delete(table).where(table.c.run_id == run.id))


def release_login(conn: Connection, run: Run, **values: Any) -> float:
    """End a claim on the login, store its outcome, and return the database's time."""
    at = runs.renew_lease(conn, run)
    conn.execute(update(logins).where(logins.c.run_id == run.id).values(busy_until=0, **values))
    return at


def cookies_since(conn: Connection, run_id: int, since: float) -> dict[bytes, bytes]:
    """Return the run's encrypted cookies that were saved since then, by id and oldest first."""
    query = select(cookies).where(cookies.c.run_id == run_id, cookies.c.set_at >= since)
    return {row.id: row.sealed for row in conn.execute(query.order_by(cookies.c.set_at))}


def save_cookies(conn: Connection, run_id: int, sealed: Mapping[bytes, bytes], at: float) -> None:
    """Store encrypted cookies, by id, for the run's other workers."""
    rows = [{"run_id": run_id, "id": id, "sealed": sealed[id], "set_at": at} for id in sealed]
    insert_or_replace(conn, cookies, rows)
