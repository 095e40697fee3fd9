"""Hosts that are blocked by hand, for every source."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection, delete, select, update

from thresher.store.database import insert_or_replace, now
from thresher.store.schema import blocked_hosts, hosts

_NAMES = select(blocked_hosts.c.name)


def names(conn: Connection) -> frozenset[str]:
    return frozenset(conn.scalars(_NAMES))


def covers(blocked: Collection[str], host: str) -> bool:
    """A name stands for its subdomains too, and without a port for every port."""
    name = host.rpartition(":")[0]
    return any(f".{written}".endswith(f".{one}") for one in blocked for written in (host, name))


def block(conn: Connection, name: str, reason: str) -> None:
    insert_or_replace(
        conn, blocked_hosts, [{"name": name, "reason": reason, "blocked_at": now(conn)}]
    )


def unblock(conn: Connection, name: str) -> bool:
    """Also ends a wait that the host asked for. Returns whether there was either."""
    was_blocked = conn.execute(delete(blocked_hosts).where(blocked_hosts.c.name == name)).rowcount
    waiting = [row.name for row in deferred(conn) if covers([name], row.name)]
    free = update(hosts).where(hosts.c.name.in_(waiting))
    conn.execute(free.values(next_send_at=now(conn), reason=None, strikes=0))
    return bool(was_blocked or waiting)


def blocked(conn: Connection) -> list[Any]:
    return list(conn.execute(select(blocked_hosts).order_by(blocked_hosts.c.name)))


def deferred(conn: Connection) -> list[Any]:
    query = select(hosts).where(hosts.c.reason.is_not(None), hosts.c.next_send_at > now(conn))
    return list(conn.execute(query.order_by(hosts.c.name)))
