"""What passes from one holder of a host to the next: robots.txt, levels and cookies."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, select

from thresher.model import urls
from thresher.store.database import insert_or_replace
from thresher.store.schema import cookies, levels, robots


class RobotsFile(NamedTuple):
    origin: str
    rules: str
    fetched_at: float


class CachedLevel(msgspec.Struct):
    """The level that works for one kind of page on one host."""

    host: str
    page_kind: str
    level: str
    gap: int
    pages_left: int
    tried_at: float


def cached_levels(conn: Connection, source_id: int, hosts: Collection[str]) -> list[CachedLevel]:
    query = select(levels).where(levels.c.source_id == source_id, levels.c.host.in_(hosts))
    return [msgspec.convert(row, CachedLevel, from_attributes=True) for row in conn.execute(query)]


def save_levels(conn: Connection, source_id: int, habits: Collection[CachedLevel]) -> None:
    rows = [msgspec.structs.asdict(habit) | {"source_id": source_id} for habit in habits]
    insert_or_replace(conn, levels, rows)


def robots_of(conn: Connection, hosts: Collection[str], since: float) -> list[RobotsFile]:
    query = select(robots).where(robots.c.host.in_(hosts), robots.c.fetched_at >= since)
    return [RobotsFile(row.origin, row.rules, row.fetched_at) for row in conn.execute(query)]


def save_robots(conn: Connection, files: Collection[RobotsFile]) -> None:
    rows = [file._asdict() | {"host": urls.host_of(f"{file.origin}/")} for file in sorted(files)]
    insert_or_replace(conn, robots, rows)


def cookies_since(conn: Connection, run_id: int, since: float) -> dict[bytes, bytes]:
    query = select(cookies).where(cookies.c.run_id == run_id, cookies.c.set_at >= since)
    return {row.id: row.sealed for row in conn.execute(query.order_by(cookies.c.set_at))}


def save_cookies(conn: Connection, run_id: int, sealed: Mapping[bytes, bytes], at: float) -> None:
    rows = [{"run_id": run_id, "id": id, "sealed": one, "set_at": at} for id, one in sealed.items()]
    insert_or_replace(conn, cookies, rows)
