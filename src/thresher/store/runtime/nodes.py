"""Nodes: the workers, schedulers and consoles that share a database, each alive by its lease."""

from typing import Literal, NamedTuple

from sqlalchemy import Connection, delete, select

from thresher.store import leases
from thresher.store.database import insert_new, now
from thresher.store.leases import Lease
from thresher.store.schema.runtime_tables import nodes

NodeRole = Literal["worker", "scheduler", "console"]

# For this long a node that died is still listed, so that somebody notices.
_DEAD_NODE_SECONDS = 3600
_LEASE_UNTIL = leases.expiry_column(leases.resource_column("node", nodes.c.owner))


class Node(NamedTuple):
    """A long-running process, as it described itself at its start."""

    owner: str
    role: NodeRole
    started_at: float = 0
    version: str = ""
    kinds: str = ""
    allows_parsers: bool = False
    lease_until: float = 0

    def is_alive(self, at: float) -> bool:
        """Return True if its lease lasts past that time and its process is not known to be dead."""
        return leases.is_live(self.owner, self.lease_until, at)


def heartbeat(conn: Connection, node: Node) -> None:
    """Register the node, if it is new or was forgotten, and renew its lease."""
    insert_new(conn, nodes, [{name: getattr(node, name) for name in nodes.c.keys()}])  # noqa: SIM118
    leases.grant(conn, Lease(f"node {node.owner}", node.owner))


def leave(conn: Connection, owner: str) -> None:
    """Forget a node that is stopping, and those that died long ago."""
    is_gone = (nodes.c.owner == owner) | (now(conn) - _DEAD_NODE_SECONDS > _LEASE_UNTIL)
    for gone in sorted(conn.scalars(delete(nodes).where(is_gone).returning(nodes.c.owner))):
        leases.forget(conn, f"node {gone}")


def recent(conn: Connection, *roles: NodeRole) -> list[Node]:
    """List the nodes, of these roles or of any, that are alive or died in the last hour."""
    query = select(nodes, _LEASE_UNTIL).where(now(conn) - _DEAD_NODE_SECONDS < _LEASE_UNTIL)
    found = (Node(*row) for row in conn.execute(query.order_by(nodes.c.started_at)))
    return [node for node in found if not roles or node.role in roles]


def alive(conn: Connection, *roles: NodeRole) -> set[str]:
    """Return the owner ids of the live nodes, of these roles or of any."""
    at = now(conn)
    return {node.owner for node in recent(conn, *roles) if node.is_alive(at)}


def is_queue_served(conn: Connection) -> bool:
    """Return True if a scheduler or a worker is alive to take queued runs."""
    return bool(alive(conn, "scheduler", "worker"))
