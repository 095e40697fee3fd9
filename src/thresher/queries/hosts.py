"""Hosts: the state and pace of each, the runs that wait for it, and its robots.txt."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, get_args

from sqlalchemy import Connection, case, func, null, select

from thresher.model.job import ARCHIVE_HOST
from thresher.model.table import Row
from thresher.queries import run_scope, times
from thresher.queries.filters import PAGE_SIZE, Filter, PageSize, ShortText
from thresher.store.accounts import privacy
from thresher.store.database import now
from thresher.store.queue import blocklist
from thresher.store.queue.proxy_health import ProxyHealth, list_proxies
from thresher.store.schema import hosts, levels, queues, robots, runs, sources

HostState = Literal["working", "waiting", "deferred", "blocked", "idle"]


class HostFilter(Filter):
    """Which hosts to list."""

    name: ShortText | None = None  # text within it
    state: HostState | None = None
    after: ShortText | None = None
    limit: PageSize = PAGE_SIZE


@dataclass(frozen=True)
class HostQueue:
    """The work that one live run has on one host."""

    source: str
    run: int
    interval: float
    concurrency: int
    deferrals: int
    deferred_since: datetime | None
    given_up: str | None


@dataclass(frozen=True)
class RobotsFile:
    """The robots.txt of one origin, as it was last fetched."""

    origin: str
    fetched_at: datetime | None
    length: int
    """0 where the site has none."""
    rules: str | None
    """Left out of a list of hosts."""


@dataclass(frozen=True)
class Host:
    """A host and port that a run has asked."""

    host: str
    state: HostState
    interval: float
    """Seconds between requests: the strictest of its live runs', or else the last that was kept."""
    deferred_until: datetime | None
    reason: str | None
    strikes: int
    """Deferrals in a row."""
    work: list[HostQueue]
    robots: list[RobotsFile]


@dataclass(frozen=True)
class Block:
    """A name that was blocked by hand, with its subdomains."""

    host: str
    reason: str
    at: datetime | None


@dataclass(frozen=True)
class Hosts:
    """One page of hosts, with the number of all hosts in each state, and all blocks and proxies."""

    items: list[Host]
    next: str | None
    states: dict[HostState, int]
    blocks: list[Block]
    proxies: list[ProxyHealth]


@dataclass(frozen=True)
class CachedLevel:
    """The fetch level at which a source starts, for one kind of page on a host."""

    source: str
    page_kind: str
    level: str


@dataclass(frozen=True)
class HostDetail(Host):
    """A host with the text of its robots.txt, its levels and the blocks that cover it."""

    levels: list[CachedLevel]
    blocks: list[Block]


def list_hosts(conn: Connection, account: str, wanted: HostFilter) -> Hosts:
    """Return a page of the hosts that pass the filter, by name."""
    visible, limit = _select_hosts(conn, account), wanted.limit
    query = visible.where(hosts.c.name > (wanted.after or ""))
    if wanted.name:
        query = query.where(hosts.c.name.contains(wanted.name.lower(), autoescape=True))
    if wanted.state:
        query = query.where(query.selected_columns.state == wanted.state)
    rows = conn.execute(query.order_by(hosts.c.name).limit(limit + 1)).all()
    state = visible.subquery().c.state
    counts: dict[str, int] = dict(conn.execute(select(state, func.count()).group_by(state)).all())
    return Hosts(
        _hosts_from_rows(conn, account, rows[:limit], with_rules=False),
        rows[limit - 1].name if rows[limit:] else None,
        {name: counts.get(name, 0) for name in get_args(HostState)},
        blocks(conn),
        list_proxies(conn, account),
    )


def get_host(conn: Connection, account: str, name: str) -> HostDetail | None:
    """Return a host by its name and port, or None if no run that the account may see asked it."""
    row = conn.execute(_select_hosts(conn, account).where(hosts.c.name == name)).first()
    if row is None:
        return None
    cached = (
        select(sources.c.name, levels.c.page_kind, levels.c.level)
        .join_from(sources, levels, levels.c.source_id == sources.c.id)
        .where(levels.c.host == name, privacy.visible_to(account, sources.c.id))
        .order_by(sources.c.name, levels.c.page_kind)
    )
    return HostDetail(
        **vars(_hosts_from_rows(conn, account, [row], with_rules=True)[0]),
        levels=[CachedLevel(*level) for level in conn.execute(cached)],
        blocks=blocks(conn, covering=name),
    )


def blocks(conn: Connection, *, covering: str | None = None) -> list[Block]:
    """Return every block, or those that cover one host."""
    return [
        Block(row.name, row.reason, times.utc(row.blocked_at))
        for row in blocklist.blocked(conn)
        if covering is None or blocklist.covers([row.name], covering)
    ]


def list_stopped(conn: Connection) -> list[Row]:
    """Return the names that are blocked, and then the hosts that are deferred, with the reasons."""
    found: list[tuple[Any, datetime | None]] = [(row, None) for row in blocklist.blocked(conn)]
    found += [(row, _deferred_until(row)) for row in blocklist.deferred(conn)]
    return [
        {"host": row.name, "blocked": until is None, "until": until, "reason": row.reason}
        for row, until in found
    ]


def count_by_holder(conn: Connection) -> dict[str, int]:
    """Count the hosts that each owner has a lease on."""
    held = (hosts.c.owner.is_not(None), hosts.c.lease_until > now(conn))
    query = select(hosts.c.owner, func.count()).where(*held, ~hosts.c.name.startswith(ARCHIVE_HOST))
    return dict(conn.execute(query.group_by(hosts.c.owner)).all())


def _select_hosts(conn: Connection, account: str) -> Any:
    """Select the hosts that the account may see, each with its state."""
    at, dotted = now(conn), "." + hosts.c.name
    is_blocked = (
        dotted.endswith(f".{name}", autoescape=True) | dotted.contains(f".{name}:", autoescape=True)
        for name in blocklist.names(conn)
    )
    has_work = select(queues.c.host).where(*_has_live_work(conn), queues.c.given_up.is_(None))
    state = case(
        *((condition, "blocked") for condition in is_blocked),
        (hosts.c.reason.is_not(None) & (hosts.c.next_send_at > at), "deferred"),
        (hosts.c.owner.is_not(None) & (hosts.c.lease_until > at), "working"),
        (hosts.c.name.in_(has_work), "waiting"),
        else_="idle",
    )
    query = select(hosts, state.label("state"))
    if conn.execute(privacy.hidden_from(account).limit(1)).first():
        # A host may be known only from a page that somebody else saved.
        seen = queues.c.run_id.in_(run_scope.run_ids(run_scope.visible_to(account)))
        query = query.where(hosts.c.name.in_(select(queues.c.host).where(seen)))
    return query.where(~hosts.c.name.startswith(ARCHIVE_HOST))


def _deferred_until(row: Any) -> datetime:
    return times.utc(float(round(row.next_send_at)))


def _has_live_work(conn: Connection) -> tuple[Any, ...]:
    return queues.c.ready_at.is_not(None), queues.c.run_id.in_(run_scope.live_runs(conn))


def _hosts_from_rows(
    conn: Connection, account: str, rows: Sequence[Any], *, with_rules: bool
) -> list[Host]:
    names = [row.name for row in rows]
    work: dict[str, list[HostQueue]] = defaultdict(list)
    live = select(queues, sources.c.name).join_from(queues, runs, runs.c.id == queues.c.run_id)
    live = live.join(sources).where(run_scope.visible_to(account), queues.c.host.in_(names))
    for row in conn.execute(live.where(*_has_live_work(conn))):
        pace, since = (row.interval, row.concurrency), times.utc(row.deferred_since)
        work[row.host].append(
            HostQueue(row.name, row.run_id, *pace, row.deferrals, since, row.given_up)
        )
    files: dict[str, list[RobotsFile]] = defaultdict(list)
    text = (func.length(robots.c.rules), robots.c.rules if with_rules else null())
    fetched = select(robots.c.host, robots.c.origin, robots.c.fetched_at, *text)
    fetched = fetched.where(robots.c.host.in_(names)).order_by(robots.c.origin)
    for host, origin, at, length, rules in conn.execute(fetched):
        files[host].append(RobotsFile(origin, times.utc(at), length, rules))
    return [
        Host(
            host=row.name,
            state=row.state,
            interval=max((queue.interval for queue in work[row.name]), default=row.interval),
            deferred_until=_deferred_until(row) if row.state == "deferred" else None,
            reason=row.reason if row.state == "deferred" else None,
            strikes=row.strikes,
            work=work[row.name],
            robots=files[row.name],
        )
        for row in rows
    ]
