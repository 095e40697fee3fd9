"""Delete old rows in short transactions, and guard gc against the runs that might need them."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from operator import itemgetter
from typing import Any

from sqlalchemy import Connection, bindparam, delete, exists, func, or_, select

from thresher.model.errors import AlreadyRunning
from thresher.store import leases, schema, sources
from thresher.store.accounts import saved
from thresher.store.database import Database, batches, now, stream
from thresher.store.maintenance import gc_roots
from thresher.store.maintenance.gc_roots import GcRoots
from thresher.store.runs import HAS_OWNER, LEASE_UNTIL, is_of_kind
from thresher.store.schema import attempts, hosts, jobs, log, queues, runs, skips, spending
from thresher.store.schema.report_tables import quality_reports, rollup_marks
from thresher.store.sources import StoredSource

_BATCH = 1_000
_DAY = 86_400

Transaction = Callable[[], AbstractContextManager[Connection]]


class IdleGuard:
    """Lets gc write only while no run of a source has been live, begun or published.

    So what gc worked out since the guard was made still holds. Raises AlreadyRunning.
    """

    def __init__(self, database: Database, source: StoredSource, check: Callable[[], None]) -> None:
        """Note the source's state. `check` is called before each write, and may refuse it."""
        self._database, self._source, self._check = database, source, check
        with database.read() as conn:
            self._state = self._snapshot(conn)

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Yield a transaction in which no run of the source can begin."""
        with self._database.write() as conn:
            sources.lock(conn, self._source.name)
            if self._snapshot(conn) != self._state:
                raise AlreadyRunning(self._source.name)
            self._check()
            yield conn

    def _snapshot(self, conn: Connection) -> tuple[Any, ...]:
        live = func.count().filter(_is_live(conn))
        query = select(live, func.max(runs.c.id), func.max(LEASE_UNTIL))
        found = conn.execute(query.where(runs.c.source_id == self._source.id)).one()
        if found[0]:
            raise AlreadyRunning(self._source.name)
        return *found, sources.by_id(conn, self._source.id).publication


class DownloadIdleGuard:
    """Lets gc delete downloads only while no run that may download has been live."""

    def __init__(self, database: Database, may_download: Callable[[str, bytes], bool]) -> None:
        self._database, self._may_download = database, cache(may_download)
        with database.read() as conn:
            self._since = now(conn)
            self._idle = {row for row in self._recent(conn) if not row.is_live}

    @contextmanager
    def held(self) -> Iterator[Callable[[], object]]:
        """Keep all runs from beginning in the block, and yield a check that the hold stands.

        Raises AlreadyRunning, with the source's name, if such a run has been live since the guard
        was made.
        """
        with self._database.write() as conn:
            if conn.dialect.name != "sqlite":
                # Every source waits behind this, so it neither waits nor lasts for long.
                conn.exec_driver_sql("SET LOCAL lock_timeout = '10s'")
                conn.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '2min'")
                conn.exec_driver_sql(f"LOCK TABLE {schema.sources.name} IN EXCLUSIVE MODE")
            for run in self._recent(conn):
                if run in self._idle:
                    continue
                # An import is a run of given pages, and brings files whatever its source says.
                if run.is_given or self._may_download(run.name, run.revision):
                    raise AlreadyRunning(run.name)
            yield lambda: now(conn)

    def _recent(self, conn: Connection) -> Sequence[Any]:
        """Return the runs that are or were lately live. Whatever a run does moves its lease."""
        is_live = _is_live(conn)
        marks = (runs.c.id, LEASE_UNTIL, runs.c.revision, is_live.label("is_live"))
        is_given = is_of_kind("url").label("is_given")
        query = select(schema.sources.c.name, *marks, is_given).join_from(runs, schema.sources)
        query = query.where(runs.c.id.in_(leases.keys_in_use("run", or_since=self._since)))
        return conn.execute(query.where(is_live | (self._since < LEASE_UNTIL))).all()


def _is_live(conn: Connection) -> Any:
    # An owner whose lease ran out may yet wake and write, until its name is taken off.
    lasts = runs.c.ended_at.is_(None) | (now(conn) < LEASE_UNTIL)
    return HAS_OWNER & lasts


@dataclass(frozen=True)
class Pruner:
    """Deletes rows in batches, each in a transaction of its own. A dry run only counts them."""

    database: Database
    write: Transaction | None  # None only counts

    def delete(self, keys: Any, *columns: Any, under: Any = None) -> int:
        """Delete the rows whose `columns` the query `keys` gives, and return how many.

        `under` is the column by which another table's rows belong to them, and those go too.
        """
        named = [column == bindparam(f"key_{n}") for n, column in enumerate(columns)]
        count = 0
        with self.database.read() as reading:
            rows = stream(reading, keys)
            for batch in batches(rows, _BATCH):
                count += len(batch)
                if self.write is None:
                    continue
                found = [{f"key_{n}": value for n, value in enumerate(row)} for row in batch]
                with self.write() as conn:
                    if under is not None:
                        conn.execute(delete(under.table).where(under == bindparam("key_0")), found)
                    conn.execute(delete(columns[0].table).where(*named), found)
        return count


def prunable_runs(conn: Connection, source_id: int, before: float, *, rolled_up: bool) -> list[int]:
    """Return the runs that ended before that time, are not kept, and still have rows to prune."""
    has_rows = (exists().where(table.c.run_id == runs.c.id) for table in (jobs, skips, queues, log))
    query = select(runs.c.id).where(
        runs.c.source_id == source_id,
        runs.c.ended_at < before,
        runs.c.id.not_in(gc_roots.kept_runs(conn, source_id)),
        or_(*has_rows),
    )
    if rolled_up:
        query = query.where(exists().where(rollup_marks.c.run_id == runs.c.id, rollup_marks.c.done))
    return list(conn.scalars(query))


def prune_run(pruner: Pruner, source_id: int, run_id: int) -> int:
    """Delete a run's jobs, skips, queues and log. Return how many jobs went."""
    for table in (skips, queues, log):
        keys = table.primary_key
        pruner.delete(select(*keys).where(table.c.run_id == run_id), *keys)
    own = select(jobs.c.id).where(jobs.c.run_id == run_id)
    unneeded = own.except_(gc_roots.jobs_of_open_letters(source_id))
    return pruner.delete(unneeded, jobs.c.id, under=attempts.c.job_id)


def prune_archive(pruner: Pruner, roots: GcRoots) -> dict[str, int]:
    """Delete the pages, extractions and captures that the roots do not keep. Return the counts.

    A row goes before those that it names, so that a kill leaves none dangling.
    """
    pages, extractions, published = schema.pages, schema.extractions, schema.published_pages
    for keys, columns in saved.unreferenced_rows(roots.source_id):
        pruner.delete(keys, *columns)
    counts = {
        "page_changes": pruner.delete(roots.unneeded_page_changes(), schema.page_changes.c.id),
        "pages": pruner.delete(roots.unneeded_pages(), pages.c.source_id, pages.c.id),
        "extractions": pruner.delete(
            roots.unneeded_extractions(), extractions.c.id, under=schema.parts.c.extraction_id
        ),
        "captures": pruner.delete(roots.unneeded_captures(), schema.captures.c.id),
    }
    pruner.delete(roots.unneeded_published_pages(), *published.primary_key)
    pruner.delete(roots.unneeded_doubts(), *schema.doubts.primary_key)
    return counts


def prune_ledgers(pruner: Pruner, before: float) -> dict[str, int]:
    """Delete the paid calls and quality reports from before that time. Return the counts."""
    calls = select(spending.c.id).where(spending.c.day < int(before // _DAY))
    reports = select(quality_reports.c.id).where(quality_reports.c.at < before)
    return {
        "spending": pruner.delete(calls, spending.c.id),
        "reports": pruner.delete(reports, quality_reports.c.id),
    }


def prune_hosts(pruner: Pruner, before: float, pruned_runs: Collection[int]) -> int:
    """Delete the hosts with no lease or queue that were idle since then. Return how many."""
    idle = (hosts.c.owner.is_(None), hosts.c.next_send_at < before)
    query = select(hosts.c.name, queues.c.run_id).outerjoin(queues, queues.c.host == hosts.c.name)
    with pruner.database.read() as conn:
        rows = stream(conn, query.where(*idle).order_by(hosts.c.name))
        names = [
            name
            for name, group in groupby(rows, itemgetter(0))
            if all(run_id is None or run_id in pruned_runs for _, run_id in group)
        ]
    if pruner.write is None:
        return len(names)
    count = 0
    for some in batches(names):
        with pruner.write() as conn:
            if conn.dialect.name != "sqlite":
                # A run that found the host there may not have committed its queue yet.
                conn.exec_driver_sql(f"LOCK TABLE {hosts.name} IN SHARE ROW EXCLUSIVE MODE")
            queued = select(queues.c.host).where(queues.c.host.in_(some))
            unneeded = delete(hosts).where(
                hosts.c.name.in_(some), *idle, hosts.c.name.not_in(queued)
            )
            gone = conn.scalars(unneeded.returning(hosts.c.name)).all()
            for table in (schema.robots, schema.levels, schema.proxies):
                conn.execute(delete(table).where(table.c.host.in_(gone)))
        count += len(gone)
    return count
