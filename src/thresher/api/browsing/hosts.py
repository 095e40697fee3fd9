"""Each host's pace, what it is waited for, and its robots.txt."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, get_args

from sqlalchemy import Connection

from thresher.api import times
from thresher.store.database import Database
from thresher.store.queue import blocklist
from thresher.store.reporting import host_lists

State = Literal["working", "waiting", "deferred", "blocked", "idle"]


@dataclass(frozen=True)
class Work:
    """One live run's, on one host."""

    source: str
    run: int
    interval: float
    concurrency: int
    deferrals: int
    deferred_since: datetime | None
    given_up: str | None


@dataclass(frozen=True)
class RobotsFile:
    origin: str
    fetched_at: datetime | None
    length: int
    """0 where the site has none."""
    rules: str | None
    """Left out of a list of hosts."""


@dataclass(frozen=True)
class Host:
    host: str
    state: State
    interval: float
    """Seconds between requests: the strictest of its live runs', or else the last that was kept."""
    deferred_until: datetime | None
    reason: str | None
    strikes: int
    """Deferrals in a row."""
    work: list[Work]
    robots: list[RobotsFile]


@dataclass(frozen=True)
class Block:
    host: str
    reason: str
    at: datetime | None


@dataclass(frozen=True)
class Hosts:
    items: list[Host]
    next: str | None
    states: dict[State, int]
    blocks: list[Block]


@dataclass(frozen=True)
class Habit:
    source: str
    page_kind: str
    level: str


@dataclass(frozen=True)
class WholeHost(Host):
    levels: list[Habit]
    blocks: list[Block]


def matching(
    database: Database,
    account: str,
    part: str | None,
    state: State | None,
    after: str | None,
    limit: int,
) -> Hosts:
    with database.read() as conn:
        rows = host_lists.matching(conn, account, part, state, after, limit + 1)
        counts = host_lists.count_by_state(conn, account)
        return Hosts(
            _hosts(conn, account, rows[:limit], with_rules=False),
            rows[limit - 1].name if len(rows) > limit else None,
            {one: counts.get(one, 0) for one in get_args(State)},
            _blocks(conn),
        )


def describe(database: Database, account: str, name: str) -> WholeHost | None:
    with database.read() as conn:
        if (row := host_lists.find(conn, account, name)) is None:
            return None
        habits = host_lists.habits(conn, account, name)
        return WholeHost(
            **vars(_hosts(conn, account, [row], with_rules=True)[0]),
            levels=[Habit(one.source, one.page_kind, one.level) for one in habits],
            blocks=[one for one in _blocks(conn) if blocklist.covers([one.host], name)],
        )


def _blocks(conn: Connection) -> list[Block]:
    return [
        Block(one.name, one.reason, times.at(one.blocked_at)) for one in blocklist.blocked(conn)
    ]


def _hosts(conn: Connection, account: str, rows: list[Any], *, with_rules: bool) -> list[Host]:
    names = [row.name for row in rows]
    work: dict[str, list[Work]] = {name: [] for name in names}
    files: dict[str, list[RobotsFile]] = {name: [] for name in names}
    for one in host_lists.live_queues(conn, account, names):
        pace, since = (one.interval, one.concurrency), times.at(one.deferred_since)
        work[one.host].append(
            Work(one.source, one.run_id, *pace, one.deferrals, since, one.given_up)
        )
    for one in host_lists.robots_files(conn, names, with_rules=with_rules):
        rules = one.rules if with_rules else None
        files[one.host].append(RobotsFile(one.origin, times.at(one.fetched_at), one.length, rules))
    return [
        Host(
            host=row.name,
            state=row.state,
            interval=max((one.interval for one in work[row.name]), default=row.interval),
            deferred_until=times.at(row.next_send_at) if row.state == "deferred" else None,
            reason=row.reason if row.state == "deferred" else None,
            strikes=row.strikes,
            work=work[row.name],
            robots=files[row.name],
        )
        for row in rows
    ]
