"""The SQL of the metrics. No query reads finished jobs, or events that were delivered."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, Connection, case, cast, func, select, text, tuple_

from thresher.model.events import BULK
from thresher.store.outbox import counters, fetch_log
from thresher.store.runs import HAS_OWNER, LEASE_UNTIL
from thresher.store.runtime.tasks import IS_QUEUED_RUN
from thresher.store.schema import events, jobs, runs, segments, sources
from thresher.store.schema.outbox_tables import consumers
from thresher.store.schema.page_tables import UNCLOSED
from thresher.store.schema.report_tables import ABORTED, IN_HAND, event_counts
from thresher.store.schema.report_tables import counters as totals
from thresher.store.schema.runtime_tables import tasks, timetables

OTHER = "(other)"  # no source may have this name
MOST_COUNTED = 1_000_000  # of one run's waiting jobs, or one consumer's events

Figures = Counter[tuple[str, ...]]  # by the values of the labels

_UNDER_WAY = (HAS_OWNER, runs.c.ended_at.is_(None))


class ConsumerBacklog(NamedTuple):
    """The events that one consumer of the outbox has not passed."""

    consumer: str
    events: int
    oldest_at: float | None


class BySource:
    """Figures by source.

    The oldest `most` sources are named, and the rest summed as one, so no total changes its label.
    """

    def __init__(self, conn: Connection, most: int) -> None:
        self._conn = conn
        oldest = select(sources.c.id, sources.c.name).where(sources.c.revision.is_not(None))
        self._named = oldest.order_by(sources.c.id).limit(most).subquery()

    def totals(self) -> dict[str, Figures]:
        """Return each counter's totals, under its name in store/outbox/counters.py."""
        labels = (totals.c.name, totals.c.label, totals.c.sublabel)
        found: dict[str, Figures] = defaultdict(Counter)
        sums = self._sum(select(totals.c.source_id, totals.c.total, *labels))
        for (source, name, *values), total in sums.items():
            found[name][source, *filter(None, values)] = total
        for (source,), total in self._count(runs, text(ABORTED)).items():
            found[counters.RUNS][source, "aborted"] = total
        return found

    def health(self) -> Figures:
        """Count the sources by their health, or as paused."""
        word = case(
            (sources.c.paused, "paused"),
            (timetables.c.failures >= 2, "failing"),  # its runs cannot start
            else_=func.coalesce(sources.c.health, "never_run"),
        )
        query = select(sources.c.id, cast(1, BigInteger), word)
        query = query.outerjoin(timetables, timetables.c.source_id == sources.c.id)
        return self._sum(query.where(sources.c.revision.is_not(None)))

    def held_runs(self) -> Figures:
        """Count the runs that wait to be published or discarded."""
        return self._count(runs, runs.c.held.is_not(None))

    def running_runs(self, at: float) -> Figures:
        """Count the runs whose lease is live."""
        return self._count(runs, *_UNDER_WAY, at < LEASE_UNTIL)

    def queued_runs(self) -> Figures:
        """Count the runs that are asked for and have not begun."""
        return self._count(tasks, IS_QUEUED_RUN)

    def jobs(self, at: float) -> tuple[Figures, Figures]:
        """Count the waiting jobs and the running jobs of the runs under way."""
        own = jobs.c.run_id == runs.c.id
        due = select(jobs.c.run_id).where(own, jobs.c.due_at.is_not(None)).correlate(runs)
        in_hand = select(func.count()).where(own, text(IN_HAND))
        is_running = (jobs.c.state == "running") & (at < LEASE_UNTIL)
        waiting = _counted(due) + in_hand.where(~is_running).scalar_subquery()
        running = in_hand.where(is_running).scalar_subquery()
        return (
            self._sum(select(runs.c.source_id, waiting).where(*_UNDER_WAY)),
            self._sum(select(runs.c.source_id, running).where(*_UNDER_WAY)),
        )

    def _count(self, table: Any, *which: Any) -> Figures:
        source = table.c.source_id
        return self._sum(select(source, func.count()).where(*which).group_by(source))

    def _sum(self, query: Any) -> Figures:
        """Sum a query whose columns are a source's id, an amount, and any further labels."""
        rows = query.subquery()
        source_id, amount, *labels = rows.c
        by = (self._named.c.name, *labels)
        sums = select(func.sum(amount), *by).select_from(rows)
        sums = sums.outerjoin(self._named, self._named.c.id == source_id).group_by(*by)
        found = self._conn.execute(sums)
        return Counter({(name or OTHER, *rest): int(total) for total, name, *rest in found})


def _counted(rows: Any) -> Any:
    return select(func.count()).select_from(rows.limit(MOST_COUNTED).subquery()).scalar_subquery()


def limit_time(conn: Connection, seconds: int) -> None:
    """Limit how long each statement of this transaction may take, its waits for locks included."""
    if conn.dialect.name != "sqlite":
        conn.exec_driver_sql(f"SET LOCAL statement_timeout = {seconds * 1000}")
        conn.exec_driver_sql("SET LOCAL jit = off")  # compiling takes longer than these queries


def ping(conn: Connection) -> None:
    """Run the cheapest query, to see whether the database answers."""
    conn.execute(select(1))


def events_by_type(conn: Connection) -> Figures:
    """Count the events that were ever put in the outbox."""
    sums = select(event_counts.c.type, func.sum(event_counts.c.total))
    return Counter({(type,): int(n) for type, n in conn.execute(sums.group_by("type"))})


def earliest_firing(conn: Connection) -> float | None:
    """Return the earliest time at which any schedule is due."""
    found: float | None = conn.scalar(select(func.min(timetables.c.next_at)))
    return found


def awaiting_upload(conn: Connection) -> tuple[int, int]:
    """Return the number of segments that wait to be uploaded, and their bytes."""
    query = select(func.count(), func.sum(segments.c.size))
    count, size = conn.execute(query.where(text(UNCLOSED), segments.c.state == "sealed")).one()
    return count, int(size or 0)


def backlogs(conn: Connection) -> Iterator[ConsumerBacklog]:
    """Yield the backlog of each consumer of the outbox."""
    order = (events.c.txid, events.c.id)
    for consumer in conn.execute(select(consumers).order_by(consumers.c.name)).all():
        cursor = tuple_(cast(consumer.txid, BigInteger), cast(consumer.event_id, BigInteger))
        ahead = select(events.c.id).where(cursor < tuple_(*order))
        if consumer.name != fetch_log.SINK:
            ahead = ahead.where(events.c.type != BULK)
        oldest_at = conn.scalar(ahead.with_only_columns(events.c.at).order_by(*order).limit(1))
        yield ConsumerBacklog(
            consumer.name, conn.execute(select(_counted(ahead))).scalar_one(), oldest_at
        )
