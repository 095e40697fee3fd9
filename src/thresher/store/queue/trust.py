"""Whether a host's validators, and the `lastmod` of its pages, have proved true.

Each of the two is a basis on which a host can call a page unchanged.
"""

from collections.abc import Collection

from sqlalchemy import Connection, select

from thresher.store.database import insert_or_replace
from thresher.store.schema import trust

VALIDATORS, LASTMOD = "validators", "lastmod"


def distrusted(
    conn: Connection, source_id: int, version: str, hosts: Collection[str]
) -> set[tuple[str, str]]:
    """Return each host and basis, among these hosts, that has called a changed page unchanged."""
    own = (trust.c.source_id == source_id, trust.c.version == version, trust.c.host.in_(hosts))
    found = conn.execute(select(trust.c.host, trust.c.basis).where(*own, trust.c.lies))
    return {(host, basis) for host, basis in found}


def distrusted_since(
    conn: Connection, source_id: int, version: str, since: float
) -> list[tuple[str, str]]:
    """Return each host and basis that a sample since then found to be false."""
    own = (trust.c.source_id == source_id, trust.c.version == version, trust.c.lies)
    query = select(trust.c.host, trust.c.basis).where(*own, trust.c.sampled_at >= since)
    return sorted((host, basis) for host, basis in conn.execute(query))


def sampled_at(conn: Connection, source_id: int, version: str) -> dict[tuple[str, str], float]:
    """Return when each host and basis was last sampled."""
    query = select(trust).where(trust.c.source_id == source_id, trust.c.version == version)
    return {(row.host, row.basis): row.sampled_at for row in conn.execute(query)}


def save(
    conn: Connection, source_id: int, version: str, lying: dict[tuple[str, str], bool], at: float
) -> None:
    """Store, for each sampled host and basis, whether it was found to be false."""
    shared = {"source_id": source_id, "version": version, "sampled_at": at}
    found = [{"host": host, "basis": basis, "lies": lies} for (host, basis), lies in lying.items()]
    insert_or_replace(conn, trust, [row | shared for row in found])
