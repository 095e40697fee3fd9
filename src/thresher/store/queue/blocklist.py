"""The blocklist: hosts that are blocked by hand, for every source."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection, delete, select, update

from thresher.store.database import insert_or_replace, now
from thresher.store.schema import blocked_hosts, hosts

_NAMES = select(blocked_hosts.c.name)


def names(conn: Connection) -> frozenset[str]:
    """Return the names that are blocked."""
    return frozenset(conn.scalars(_NAMES))


def covers(blocked: Collection[str], host: str) -> bool:
    """Return True if a host is blocked. A name covers subdomains, and without a port all ports."""
    spellings = (f".{host}", f".{host.rpartition(':')[0]}")
    return any(spelling.endswith(f".{name}") for name in blocked for spelling in spellings)


def block(conn: Connection, name: str, reason: str) -> None:
    """Add a name to the blocklist, or replace its reason."""
    insert_or_replace(
        conn, blocked_hosts, [{"name": name, "reason": reason, "blocked_at": now(conn)}]
    )


def unblock(conn: Connection, name: str) -> bool:
    """Unblock a name, and end any wait that it asked for. Return True if there was either."""
    was_blocked = conn.execute(delete(blocked_hosts).where(blocked_hosts.c.name == name)).rowcount
    waiting = [row.name for row in deferred(conn) if covers([name], row.name)]
    free = update(hosts).where(hosts.c.name.in_(waiting))
    conn.execute(free.values(next_send_at=now(conn), reason=None, strikes=0))
    return bool(was_blocked or waiting)


def blocked(conn: Connection) -> list[Any]:
    """Return the blocklist's rows, by name."""
    return list(conn.execute(select(blocked_hosts).order_by(blocked_hosts.c.name)))


def deferred(conn: Connection) -> list[Any]:
    """Return the rows of the hosts that are being waited for after a refusal, by name."""
    query = select(hosts).where(hosts.c.reason.is_not(None), hosts.c.next_send_at > now(conn))
    return list(conn.execute(query.order_by(hosts.c.name)))
