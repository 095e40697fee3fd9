"""Sources and shared tables: the status of each, and what among them needs a person."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, get_args

from sqlalchemy import Connection, func, select

from thresher.model.health import HEALTHY, PARTIAL_KINDS
from thresher.model.summary import Summary
from thresher.publish.changes import stored_definition
from thresher.publish.sharing.feeders import feeders_of
from thresher.queries import times
from thresher.queries.gaps import Doubts, GapFinder
from thresher.queries.record_filter import TableState
from thresher.queries.runs import newest_first
from thresher.runtime.lifecycle.source_state import health_of
from thresher.store import runs, sources
from thresher.store.database import now
from thresher.store.pages import dead_letters as letters
from thresher.store.published import changes, history, matches, sharing
from thresher.store.queue import budgets
from thresher.store.runtime import nodes, schedules, tasks
from thresher.store.sources import StoredSource

_SPEND_DAYS = 30
_TREND_RUNS = 20

Need = Literal["held", "cannot_run", "health", "quarantine", "unserved", "dead_letters", "matches"]
_ORDER = get_args(Need)


@dataclass(frozen=True)
class SourceStatus:
    """A source at a glance: its health, its runs, its records and its spending."""

    name: str
    health: str
    paused: bool
    quarantine: str | None
    error: str | None
    """Why its runs cannot start."""
    held: list[Summary]
    running: int | None
    queued: bool
    last_run: Summary | None
    """The last that is over."""
    next_run: datetime | None
    records: int | None
    """In all its tables."""
    trend: list[int]
    """The records that each of its latest runs published, oldest first."""
    dead_letters: int
    credits_today: int
    credits_in_30_days: int


@dataclass(frozen=True)
class SourceDetail(SourceStatus):
    """A source's status, and what its table keeps in doubt."""

    doubts: Doubts
    """Those of the table as it stands."""
    extends: list[str]
    """Its bases, nearest first, each by its path from the source's file."""


@dataclass(frozen=True)
class SharedTableStatus:
    """A shared table, the sources that feed it, and the matches that wait."""

    name: str
    feeders: list[str]
    waiting_matches: int


@dataclass(frozen=True)
class Attention:
    """Something that needs a person."""

    need: Need
    source: str
    detail: str
    run: int | None = None
    count: int | None = None
    health: str | None = None


@dataclass(frozen=True)
class Overview:
    """What needs attention, most urgent first, and every source and shared table."""

    attention: list[Attention]
    sources: list[SourceStatus]
    shared_tables: list[SharedTableStatus]


def find(conn: Connection, name: str) -> StoredSource | None:
    """Return a source or a shared table by its name: never a file, nor someone's saved pages."""
    found = sources.find(conn, name) if name.isprintable() else None
    return found if found and (found.revision or name in sharing.tables_by_name(conn)) else None


def get_overview(conn: Connection) -> Overview:
    """Return the status of everything in the home, and what of it needs a person."""
    spend = _Credits(conn)
    statuses = [_status(conn, found, spend) for found in sources.all_defined(conn)]
    tables = [
        get_shared_table(conn, sources.by_id(conn, found.id))
        for found in sharing.tables_by_name(conn).values()
    ]
    is_served = nodes.is_queue_served(conn)
    needs = [need for found in statuses for need in _needs(found, is_served)]
    needs += [
        Attention(
            "matches", found.name, "They may be the same record.", count=found.waiting_matches
        )
        for found in tables
        if found.waiting_matches
    ]
    return Overview(sorted(needs, key=lambda found: _ORDER.index(found.need)), statuses, tables)


def get_source(conn: Connection, source: StoredSource) -> SourceDetail:
    """Return a source's status, with its open gaps."""
    found = _status(conn, source, _Credits(conn))
    definition = stored_definition(conn, source.name, source.revision)
    bases = list(definition.bases) if definition else []
    return SourceDetail(**vars(found), doubts=GapFinder(conn, source).in_all(), extends=bases)


def get_shared_table(conn: Connection, table: StoredSource) -> SharedTableStatus:
    """Return a shared table's status."""
    feeders = [feeder.name for feeder in feeders_of(conn, table.name)]
    return SharedTableStatus(table.name, feeders, matches.count_waiting(conn, table.id))


class _Credits:
    def __init__(self, conn: Connection) -> None:
        self.today: Counter[str] = Counter()
        self.lately: Counter[str] = Counter()
        today = int(now(conn) // budgets.DAY)
        for share in budgets.daily_spending(conn, today - _SPEND_DAYS + 1):
            self.lately[share.source] += share.credits
            self.today[share.source] += share.credits * (share.day == today)


def _status(conn: Connection, source: StoredSource, spend: _Credits) -> SourceStatus:
    recent = newest_first(conn, source.id, _TREND_RUNS)
    over = [run.summary for run in recent if run.summary]
    firings = () if source.paused else schedules.firings_of(conn, source.id).values()
    return SourceStatus(
        name=source.name,
        health=health_of(conn, source),
        paused=bool(source.paused),
        quarantine=source.quarantine,
        error=schedules.state(conn, source.id).error,
        held=[run.summary for run in runs.held(conn, source.id) if run.summary],
        running=next((run.id for run in recent if run.owner and not run.ended), None),
        queued=tasks.queued_run(conn, source.id) is not None,
        last_run=over[0] if over else None,
        next_run=times.utc(min((due.next_at for due in firings if due.next_at), default=None)),
        records=_count_records(conn, source),
        trend=[sum(run.tables.values()) for run in reversed(over) if run.published and run.tables],
        dead_letters=letters.count_open(conn, source.id),
        credits_today=spend.today[source.name],
        credits_in_30_days=spend.lately[source.name],
    )


def _count_records(conn: Connection, source: StoredSource) -> int | None:
    """Return the count that the publishing run took. Only after a rollback are rows counted."""
    current = changes.publication(conn, source.id, source.publication)
    if current is None or not (tables := history.tables_of(conn, current.id)):
        return None
    run = None if current.undoes else runs.find(conn, current.run_id)
    if run and run.summary:
        return sum(run.summary.tables.values())
    states = (TableState(source.id, table, current.id) for table in tables.values())
    return sum(conn.scalar(select(func.count()).where(*state.visible)) or 0 for state in states)


def _needs(source: SourceStatus, is_served: bool) -> Iterator[Attention]:
    name, last = source.name, source.last_run
    for run in source.held[-1:]:
        why = "; ".join(hold.message for hold in run.checks[:2])
        yield Attention("held", name, f"{why[:1].upper()}{why[1:]}.", run.run, len(source.held))
    if source.error:
        yield Attention("cannot_run", name, source.error)
    elif source.health not in HEALTHY and not (last and last.held):
        # A retry or a part of the site is not what its health is judged by.
        cause = last if last and last.kind not in ("retry", *PARTIAL_KINDS) else None
        reasons = [*cause.gave_up.values(), *cause.reasons, *cause.notes] if cause else []
        detail = reasons[0] if reasons else "See its runs."
        yield Attention("health", name, detail, cause.run if cause else None, None, source.health)
    if source.quarantine:
        yield Attention("quarantine", name, f"Every run is held, as {source.quarantine}.")
    if source.queued and not is_served:
        yield Attention("unserved", name, "No scheduler or worker is running to take it.")
    if source.dead_letters:
        reason = next(iter(last.reasons), None) if last else None
        detail = f"Most often in the last run: {reason}" if reason else "From earlier runs."
        yield Attention("dead_letters", name, detail, count=source.dead_letters)
