"""What passes from one holder of a host to the next: its robots.txt, and the run's cookies."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from sqlalchemy import Connection, select

from thresher.model import urls
from thresher.store.database import insert_or_replace
from thresher.store.schema import cookies, robots


class RobotsFile(NamedTuple):
    origin: str
    rules: str
    fetched_at: float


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
