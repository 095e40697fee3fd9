"""Hosts as a person looks at them."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection, case, func, select

from thresher.model.job import ARCHIVE_HOST
from thresher.store.accounts import privacy
from thresher.store.database import now
from thresher.store.queue import blocklist
from thresher.store.reporting import job_lists
from thresher.store.schema import hosts, levels, queues, robots, runs, sources


def _state(conn: Connection) -> Any:
    at, name = now(conn), "." + hosts.c.name
    is_blocked = (
        name.endswith(f".{one}", autoescape=True) | name.contains(f".{one}:", autoescape=True)
        for one in blocklist.names(conn)
    )
    has_work = select(queues.c.host).where(*_wanted(conn), queues.c.given_up.is_(None))
    return case(
        *((one, "blocked") for one in is_blocked),
        (hosts.c.reason.is_not(None) & (hosts.c.next_send_at > at), "deferred"),
        (hosts.c.owner.is_not(None) & (hosts.c.lease_until > at), "working"),
        (hosts.c.name.in_(has_work), "waiting"),
        else_="idle",
    )


def _wanted(conn: Connection) -> tuple[Any, ...]:
    return queues.c.ready_at.is_not(None), queues.c.run_id.in_(job_lists.live_runs(conn))


def _real(conn: Connection, account: str) -> Any:
    query = select(hosts, _state(conn).label("state"))
    if conn.execute(privacy.hidden_from(account).limit(1)).first():
        # A host may be known only from a page that somebody else saved.
        seen = queues.c.run_id.in_(job_lists.run_ids(job_lists.seen_by(account)))
        query = query.where(hosts.c.name.in_(select(queues.c.host).where(seen)))
    return query.where(~hosts.c.name.startswith(ARCHIVE_HOST))


def matching(
    conn: Connection,
    account: str,
    part: str | None,
    state: str | None,
    after: str | None,
    limit: int,
) -> list[Any]:
    """By name."""
    query = _real(conn, account).where(hosts.c.name > (after or ""))
    if part:
        query = query.where(hosts.c.name.contains(part.lower(), autoescape=True))
    if state:
        query = query.where(query.selected_columns.state == state)
    return list(conn.execute(query.order_by(hosts.c.name).limit(limit)))


def find(conn: Connection, account: str, name: str) -> Any:
    return conn.execute(_real(conn, account).where(hosts.c.name == name)).first()


def count_by_state(conn: Connection, account: str) -> dict[str, int]:
    state = _real(conn, account).subquery().c.state
    return dict(conn.execute(select(state, func.count()).group_by(state)).all())


def live_queues(conn: Connection, account: str, names: Collection[str]) -> list[Any]:
    """The work that runs under way have on these hosts, each with its source."""
    query = select(queues, sources.c.name.label("source")).select_from(queues)
    query = query.join(runs, runs.c.id == queues.c.run_id).join(sources)
    query = query.where(job_lists.seen_by(account))
    return list(conn.execute(query.where(queues.c.host.in_(names), *_wanted(conn))))


def robots_files(conn: Connection, names: Collection[str], *, with_rules: bool) -> list[Any]:
    query = select(robots.c.origin, robots.c.host, robots.c.fetched_at)
    query = query.add_columns(func.length(robots.c.rules).label("length"))
    query = query.add_columns(robots.c.rules) if with_rules else query
    return list(conn.execute(query.where(robots.c.host.in_(names)).order_by(robots.c.origin)))


def habits(conn: Connection, account: str, name: str) -> list[Any]:
    query = select(levels, sources.c.name.label("source")).select_from(sources)
    query = query.join(levels, levels.c.source_id == sources.c.id).where(levels.c.host == name)
    query = query.where(privacy.visible_to(account, sources.c.id))
    return list(conn.execute(query.order_by(sources.c.name, levels.c.page_kind)))


def holders(conn: Connection) -> dict[str, int]:
    """How many hosts each shift holds."""
    held = (hosts.c.owner.is_not(None), hosts.c.lease_until > now(conn))
    query = select(hosts.c.owner, func.count()).where(*held, ~hosts.c.name.startswith(ARCHIVE_HOST))
    return dict(conn.execute(query.group_by(hosts.c.owner)).all())
