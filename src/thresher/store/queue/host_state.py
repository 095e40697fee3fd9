"""What passes from one holder of a host to the next: robots.txt, and the level cache."""

from collections.abc import Collection
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, select

from thresher.model import urls
from thresher.store.database import insert_or_replace
from thresher.store.schema import levels, robots


class RobotsFile(NamedTuple):
    """The text of an origin's robots.txt, which is empty if it has none."""

    origin: str
    rules: str
    fetched_at: float


class CachedLevel(msgspec.Struct):
    """The level that works for one kind of page on one host."""

    host: str
    page_kind: str
    level: str
    gap: int  # pages between tries of the cheapest level
    pages_left: int  # until the next try
    tried_at: float


def cached_levels(conn: Connection, source_id: int, hosts: Collection[str]) -> list[CachedLevel]:
    """Return the levels that last worked for a source's pages on these hosts."""
    query = select(levels).where(levels.c.source_id == source_id, levels.c.host.in_(hosts))
    return [msgspec.convert(row, CachedLevel, from_attributes=True) for row in conn.execute(query)]


def save_levels(conn: Connection, source_id: int, cached: Collection[CachedLevel]) -> None:
    """Store the levels that work for a source."""
    rows = [msgspec.structs.asdict(level) | {"source_id": source_id} for level in cached]
    insert_or_replace(conn, levels, rows)


def robots_of(conn: Connection, hosts: Collection[str], since: float) -> list[RobotsFile]:
    """Return the robots.txt files of these hosts that were fetched since then."""
    query = select(robots).where(robots.c.host.in_(hosts), robots.c.fetched_at >= since)
    return [RobotsFile(row.origin, row.rules, row.fetched_at) for row in conn.execute(query)]


def save_robots(conn: Connection, files: Collection[RobotsFile]) -> None:
    """Store robots.txt files, for every source to use."""
    rows = [file._asdict() | {"host": urls.host_of(f"{file.origin}/")} for file in sorted(files)]
    insert_or_replace(conn, robots, rows)
