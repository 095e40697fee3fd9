"""Jobs as a person looks at them: filtered, counted, and one by one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, any_, exists, func, or_, select, text, union_all

from thresher.model.job import ARCHIVE_HOST, archive_host
from thresher.store import leases
from thresher.store.accounts import privacy
from thresher.store.database import now
from thresher.store.reporting import job_scan
from thresher.store.reporting.job_scan import Scanned, Stretch, counted
from thresher.store.schema import attempts, extractions, hosts, jobs, log, queues, runs, sources
from thresher.store.schema.job_tables import RARE_OUTCOMES, UNUSUAL
from thresher.store.schema.report_tables import IN_HAND

MOST_COUNTED = 100_000

_IDS = select(jobs.c.id)
_WAITS = jobs.c.due_at.is_not(None)
_AWAITS_A_RETRY = (text(UNUSUAL), jobs.c.outcome.is_(None), jobs.c.state == "failed")
_ARCHIVE_HOSTS = sorted({archive_host(bytes([first])) for first in range(256)})
_of_job = select(attempts.c.errors).where(attempts.c.job_id == jobs.c.id)
LAST_ERRORS = _of_job.order_by(attempts.c.id.desc()).limit(1).scalar_subquery()


@dataclass(frozen=True, kw_only=True)
class Filter:
    state: str | None = None
    kind: str | None = None
    outcome: str | None = None
    source: str | None = None
    run: int | None = None
    flow: int | None = None
    host: str | None = None  # without a port, it stands for every port
    url: str | None = None  # text within it, in any case


class Counts(NamedTuple):
    """Each stops at MOST_COUNTED."""

    every: int
    waiting: int  # with those that await a retry
    left_over: int  # waiting, in runs that have ended
    claimed: int
    running: int
    failed: int
    dead: int


def described(*more: Any) -> Select[Any]:
    """Jobs, each with its source and its last errors."""
    source = select(sources.c.name).join(runs).where(runs.c.id == jobs.c.run_id).correlate(jobs)
    return select(
        jobs, source.scalar_subquery().label("source"), LAST_ERRORS.label("errors"), *more
    )


def runs_named(source: str | None, run: int | None) -> list[Any]:
    found = [] if run is None else [runs.c.id == run]
    if source is not None:
        named = select(sources.c.id).where(sources.c.name == source).correlate(None)
        found.append(runs.c.source_id == named.scalar_subquery())
    return found


def run_ids(*conditions: Any) -> Select[Any]:
    return select(runs.c.id).where(*conditions).correlate(None)


def in_runs(account: str, of_runs: list[Any]) -> Any:
    """For a window of ids. The `+ 0` keeps the index of runs from being read for each one."""
    if of_runs:
        return (jobs.c.run_id + 0).in_(run_ids(*of_runs, seen_by(account)))
    return jobs.c.run_id.not_in(run_ids(runs.c.source_id.in_(privacy.hidden_from(account))))


def _by_index(conn: Connection, *of_runs: Any) -> Any:
    """Jobs of those runs. Given IN, PostgreSQL may walk all jobs in the hope of an early match."""
    if conn.dialect.name == "sqlite":
        return jobs.c.run_id.in_(run_ids(*of_runs))
    return jobs.c.run_id == any_(func.array(run_ids(*of_runs).scalar_subquery()))


def seen_by(account: str) -> Any:
    """Of runs. Those that fetch someone's saved pages are theirs alone."""
    return privacy.visible_to(account, runs.c.source_id)


def live_runs(conn: Connection, *which: Any) -> dict[int, str]:
    """Their owners."""
    leased = (runs.c.owner.is_not(None), runs.c.lease_until > now(conn), runs.c.ended_at.is_(None))
    found = conn.execute(select(runs.c.id, runs.c.owner).where(*leased, *which))
    return {id: owner for id, owner in found if not leases.is_dead(owner)}


def matching(
    conn: Connection, account: str, wanted: Filter, after: int | None, limit: int
) -> Scanned:
    job_scan.keep_to_indexes(conn)
    of_runs, narrow = runs_named(wanted.source, wanted.run), []
    conditions, is_wanted = [], in_runs(account, of_runs)
    for name in ("state", "kind", "outcome"):
        if value := getattr(wanted, name):
            conditions.append(jobs.c[name] == value)
    if wanted.url:
        conditions.append(url_holds(conn, wanted.url))
    if wanted.flow is not None:
        conditions.append(func.coalesce(jobs.c.flow_id, jobs.c.id) == wanted.flow)
        members = (_IDS.where(one == wanted.flow) for one in (jobs.c.id, jobs.c.flow_id))
        narrow.append(select(union_all(*members).subquery()))
        first = jobs.alias("first")
        its_run = select(first.c.run_id).where(first.c.id == wanted.flow)
        of_runs.append(runs.c.id == its_run.scalar_subquery())
    if wanted.host:
        names = _hosts_called(conn, wanted.host)
        conditions.append(or_(jobs.c.host.in_(names), _read_from_archive(names)))
        of_runs.append(_may_have_been_on(names))
    if wanted.state in ("pending", "failed", "claimed", "running"):
        is_so = _WAITS if wanted.state in ("pending", "failed") else text(IN_HAND)
        narrow.append(_IDS.where(is_so))
        has_one = select(1).select_from(jobs).where(jobs.c.run_id == runs.c.id, is_so).limit(1)
        of_runs.append(has_one.correlate(runs).scalar_subquery().is_not(None))
    narrow += [_IDS.where(_by_index(conn, *of_runs))] if of_runs else []
    query = _IDS.where(*conditions, is_wanted)
    found = job_scan.among_few(conn, query, narrow, after, limit) or job_scan.scan(
        conn, query, _stretch(wanted), of_runs, after, limit
    )
    chosen = described().where(jobs.c.id.in_([row.id for row in found.rows]))
    return found._replace(rows=list(conn.execute(chosen.order_by(jobs.c.id.desc()))))


def url_holds(conn: Connection, part: str) -> Any:
    if conn.dialect.name == "sqlite":  # whose LIKE knows no case, and whose lower() is slow
        return jobs.c.url.contains(part, autoescape=True)
    return jobs.c.url.icontains(part, autoescape=True)


def _stretch(wanted: Filter) -> Stretch:
    outcome = "failed" if wanted.state == "dead" else wanted.outcome
    if outcome in RARE_OUTCOMES:
        return Stretch((text(UNUSUAL), jobs.c.outcome == outcome), [jobs.c.outcome])
    return Stretch(_AWAITS_A_RETRY, [jobs.c.outcome]) if wanted.state == "failed" else Stretch()


def _hosts_called(conn: Connection, host: str) -> list[str]:
    if host.rpartition(":")[2].isdigit():
        return [host]
    ports = select(hosts.c.name).where(hosts.c.name.startswith(f"{host}:", autoescape=True))
    return sorted({f"{host}:80", f"{host}:443", *conn.scalars(ports.limit(100))})


def _read_from_archive(names: list[str]) -> Any:
    """Such a job's `host` is only a share of the archive."""
    origins = [f"{scheme}://{name}/" for name in names for scheme in ("http", "https")]
    written = [
        one.replace(":80/", "/") if one.startswith("http:") else one.replace(":443/", "/")
        for one in origins
    ]
    is_there = or_(*(jobs.c.url.startswith(one, autoescape=True) for one in written))
    return jobs.c.host.startswith(ARCHIVE_HOST) & is_there


def _may_have_been_on(names: list[str]) -> Any:
    has_queue = exists().where(queues.c.run_id == runs.c.id)
    # gc takes a run's queues, though it leaves the jobs of open letters.
    return has_queue.where(queues.c.host.in_([*names, *_ARCHIVE_HOSTS])) | ~has_queue


def counts(conn: Connection, account: str, source: str | None, run: int | None) -> Counts:
    job_scan.keep_to_indexes(conn)
    named = runs_named(source, run)
    of_runs, is_wanted = [*named, seen_by(account)], in_runs(account, named)
    has_ended = runs.c.ended_at.is_not(None)
    groups = (
        [_by_index(conn, *of_runs)],
        [_WAITS, _by_index(conn, *of_runs, ~has_ended)],
        [_WAITS, _by_index(conn, *of_runs, has_ended)],
        [text(IN_HAND), is_wanted, jobs.c.state == "claimed"],
        [text(IN_HAND), is_wanted, jobs.c.state == "running"],
        [*_AWAITS_A_RETRY, is_wanted],
        [text(UNUSUAL), jobs.c.outcome == "failed", is_wanted],
    )
    each = (counted(select(1).select_from(jobs).where(*one), MOST_COUNTED) for one in groups)
    return Counts(*conn.execute(select(*each)).one())


def find(conn: Connection, account: str, id: int) -> Any:
    """With what it read, or None."""
    read = (extractions.c[name] for name in ("verdict", "row_count", "dead", "capture_id"))
    query = described(*read).outerjoin(extractions, extractions.c.id == jobs.c.extraction_id)
    return conn.execute(query.where(jobs.c.id == id, in_runs(account, []))).first()


def attempts_of(conn: Connection, id: int, most: int) -> list[Any]:
    """The last of them, oldest first."""
    query = select(attempts).where(attempts.c.job_id == id).order_by(attempts.c.id.desc())
    return list(conn.execute(query.limit(most)))[::-1]


def log_of(conn: Connection, run_id: int) -> Iterator[Any]:
    yield from conn.execute(select(log).where(log.c.run_id == run_id).order_by(log.c.id))


def source_names(conn: Connection) -> list[str]:
    """Of those that have run."""
    has_run = exists().where(runs.c.source_id == sources.c.id) & sources.c.revision.is_not(None)
    return list(conn.scalars(select(sources.c.name).where(has_run).order_by(sources.c.name)))
