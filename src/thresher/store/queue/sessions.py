"""The cookies and the login of each of a run's sessions, which its workers share.

A session signs in once for all the workers. Each new login is a generation.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, select, update

from thresher.model.run import Run
from thresher.store import runs
from thresher.store.database import insert_new, insert_or_replace
from thresher.store.schema import affinities, cookies, logins

SealedCookies = dict[int, dict[bytes, bytes]]  # by session, and then by id


class LoginState(NamedTuple):
    """A session's login, as one worker finds it."""

    generation: int
    failure: str | None
    token: bytes | None
    is_claimed: bool  # the caller is to sign in, and nobody else will meanwhile


def claim_login(conn: Connection, run: Run, session: int, stale: int, seconds: float) -> LoginState:
    """Return a session's login, and claim its renewal if it is no newer than generation `stale`.

    The claim lapses after `seconds`, in case its worker dies.
    """
    at = runs.renew_lease(conn, run)
    insert_new(conn, logins, [{"run_id": run.id, "session": session}])
    own = (logins.c.run_id == run.id, logins.c.session == session)
    row = conn.execute(select(logins).where(*own)).one()
    is_claimed = row.generation <= stale and not row.failure and row.busy_until < at
    if is_claimed:
        conn.execute(update(logins).where(*own).values(busy_until=at + seconds))
    return LoginState(row.generation, row.failure, row.token, is_claimed)


def renew_claim(conn: Connection, run: Run, session: int, seconds: float) -> None:
    """Keep the claim on a session's login for this much longer."""
    until = runs.renew_lease(conn, run) + seconds
    own = (logins.c.run_id == run.id, logins.c.session == session)
    conn.execute(update(logins).where(*own).values(busy_until=until))


def sign_out(conn: Connection, run: Run) -> None:
    """Delete a run's logins and cookies, so that it signs in afresh. No worker may be at work."""
    for table in (logins, cookies, affinities):
        conn.execute(delete(table).where(table.c.run_id == run.id))


def release_login(conn: Connection, run: Run, session: int, **values: Any) -> float:
    """End a claim on a session's login, store its outcome, and return the database's time."""
    at = runs.renew_lease(conn, run)
    own = (logins.c.run_id == run.id, logins.c.session == session)
    conn.execute(update(logins).where(*own).values(busy_until=0, **values))
    return at


def cookies_since(conn: Connection, run_id: int, since: float) -> SealedCookies:
    """Return the run's encrypted cookies that were saved since then, oldest first."""
    query = select(cookies).where(cookies.c.run_id == run_id, cookies.c.set_at >= since)
    found: SealedCookies = defaultdict(dict)
    for row in conn.execute(query.order_by(cookies.c.set_at)):
        found[row.session][row.id] = row.sealed
    return found


def cookies_of(conn: Connection, run_id: int, session: int) -> dict[bytes, bytes]:
    """Return one session's encrypted cookies, by id and oldest first."""
    return cookies_since(conn, run_id, 0)[session]


def save_cookies(
    conn: Connection, run_id: int, session: int, sealed: Mapping[bytes, bytes], at: float
) -> None:
    """Store a session's encrypted cookies, by id, for the run's other workers."""
    shared = {"run_id": run_id, "session": session, "set_at": at}
    insert_or_replace(conn, cookies, [{"id": id, "sealed": sealed[id], **shared} for id in sealed])
