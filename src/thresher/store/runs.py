"""Runs. At most one run of a source has a live lease, and only its owner writes for the run."""

import time
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import (
    ColumnElement,
    Connection,
    delete,
    false,
    func,
    insert,
    or_,
    select,
    update,
)

from thresher.model import jsontext
from thresher.model.errors import ThresherError
from thresher.model.run import Options, Run
from thresher.model.summary import Hold, Summary
from thresher.store import leases, schema
from thresher.store.database import Database, now
from thresher.store.leases import Lease
from thresher.store.schema import runs

_NEWEST_JOB = select(func.coalesce(func.max(schema.jobs.c.id), 0))

_RESOURCE = leases.resource_column("run", runs.c.id)
# For queries of `runs`: who has each run's lease, and when that lapses or last did.
OWNER, LEASE_UNTIL = leases.owner_column(_RESOURCE), leases.expiry_column(_RESOURCE)
HAS_OWNER = runs.c.id.in_(leases.keys_in_use("run"))
_RUNS = select(runs, OWNER, LEASE_UNTIL)


class LostRun(ThresherError):
    """Raised by a write for a run whose lease has gone to another owner."""

    def __init__(self) -> None:
        super().__init__("this run was cancelled, or another process took it over")


class StoredRun(NamedTuple):
    """A run's row."""

    id: int
    revision: bytes
    options: Options
    started_at: float
    fresh_since: float
    ended: bool
    complete: bool
    owner: str | None  # None unless it is alive
    summary: Summary | None

    @property
    def checks(self) -> list[Hold]:
        """The checks that it failed."""
        return self.summary.checks if self.summary else []


def _stored(row: Any, at: float) -> StoredRun:
    return StoredRun(
        row.id,
        row.revision,
        msgspec.json.decode(row.options, type=Options),
        row.started_at,
        row.fresh_since,
        row.ended_at is not None,
        row.complete,
        row.owner if leases.is_live(row.owner, row.lease_until, at) else None,
        msgspec.json.decode(row.summary, type=Summary) if row.summary else None,
    )


def find(conn: Connection, run_id: int) -> StoredRun | None:
    """Return the run with this id."""
    row = conn.execute(_RUNS.where(runs.c.id == run_id)).first()
    return _stored(row, now(conn)) if row else None


def source_of(conn: Connection, run_id: int) -> int | None:
    """Return the id of a run's source."""
    found: int | None = conn.scalar(select(runs.c.source_id).where(runs.c.id == run_id))
    return found


def held(conn: Connection, source_id: int) -> list[StoredRun]:
    """List a source's runs that wait for a decision, oldest first."""
    query = _RUNS.where(runs.c.source_id == source_id, runs.c.held).order_by(runs.c.id)
    return [_stored(row, now(conn)) for row in conn.execute(query).all()]


def is_of_kind(*kinds: str) -> ColumnElement[bool]:
    """Return the SQL condition that a run is of these kinds. `full` is not stored, so cannot be
    one.
    """
    return or_(false(), *(runs.c.options.contains(f'"kind":"{kind}"') for kind in kinds))


def is_held_for_a_redesign(conn: Connection, source_id: int) -> bool:
    """Return True if a run since the last complete one is held for what may be a redesign."""
    last = last_complete(conn, source_id)
    recent = (run for run in held(conn, source_id) if run.id > last)
    return any(hold.shows_a_redesign for run in recent for hold in run.checks)


def newest_first(
    conn: Connection,
    source_id: int,
    limit: int | None = None,
    *,
    but: Collection[str] = (),
    before: int | None = None,
) -> list[StoredRun]:
    """List a source's runs, newest first, without those of the kinds in `but`."""
    query = _RUNS.where(runs.c.source_id == source_id).order_by(runs.c.id.desc())
    query = query.where(~is_of_kind(*but), *([runs.c.id < before] if before else []))
    at = now(conn)
    return [_stored(row, at) for row in conn.execute(query.limit(limit)).all()]


def unended(conn: Connection, source_id: int) -> list[StoredRun]:
    """List a source's runs that have not ended, and any that is being published or rolled back."""
    # A union, since with OR both databases would read all of the source's past runs.
    not_ended = select(runs.c.id).where(runs.c.source_id == source_id, runs.c.ended_at.is_(None))
    is_open = runs.c.id.in_(not_ended.correlate(None).union(leases.keys_in_use("run")))
    query = _RUNS.where(runs.c.source_id == source_id, is_open).order_by(runs.c.id)
    at = now(conn)
    found = [_stored(row, at) for row in conn.execute(query).all()]
    return [run for run in found if run.owner or not run.ended]


def last_complete(conn: Connection, source_id: int) -> int:
    """Return the id of the source's last run that published all it could reach, or 0."""
    query = select(runs.c.id).where(runs.c.source_id == source_id, runs.c.complete)
    return conn.scalar(query.order_by(runs.c.id.desc()).limit(1)) or 0


def last_complete_at(conn: Connection, source_id: int) -> float | None:
    """Return when the source's last complete run ended."""
    query = select(runs.c.ended_at).where(runs.c.id == last_complete(conn, source_id))
    at: float | None = conn.scalar(query)
    return at


def has_published_since(conn: Connection, source_id: int, run_id: int) -> bool:
    """Return True if a later run of the source has published."""
    published = schema.publications
    query = select(published.c.id).where(
        published.c.source_id == source_id, published.c.run_id > run_id
    )
    return conn.execute(query.limit(1)).first() is not None


def create(
    conn: Connection, source_id: int, revision: bytes, options: Options, fresh_since: float | None
) -> Run:
    """Add a run, leased to this process."""
    at = now(conn)
    values = {
        "source_id": source_id,
        "revision": revision,
        "options": msgspec.json.encode(options).decode(),
        "status": "running",
        "started_at": at,
        "fresh_since": fresh_since or at,
        "jobs_from": conn.scalar(_NEWEST_JOB),
    }
    run_id = conn.execute(insert(runs).returning(runs.c.id), values).scalar_one()
    return Run(run_id, source_id, _take_lease(conn, run_id), options, at, fresh_since or at)


def resume(conn: Connection, source_id: int, stored: StoredRun) -> Run:
    """Lease an interrupted run to this process, and give its hosts and its login a fresh start."""
    owner = _take_lease(conn, stored.id)
    _set(conn, stored.id, status="running", summary=None, resumed=True)
    queues = schema.queues
    afresh = {"given_up": None, "deferred_since": None, "deferrals": 0, "setup_failures": 0}
    conn.execute(update(queues).where(queues.c.run_id == stored.id).values(afresh))
    conn.execute(delete(schema.logins).where(schema.logins.c.run_id == stored.id))
    times = (stored.started_at, stored.fresh_since)
    return Run(stored.id, source_id, owner, stored.options, *times, resumed=True)


def take(conn: Connection, source_id: int, stored: StoredRun) -> Run:
    """Lease a run that has ended, to decide on it. No other run of its source starts meanwhile."""
    owner = _take_lease(conn, stored.id)
    return Run(stored.id, source_id, owner, stored.options, stored.started_at, stored.fresh_since)


def _take_lease(conn: Connection, run_id: int) -> str:
    leases.grant(conn, lease := Lease(_resource(run_id), leases.new_owner()))
    return lease.owner


def lease_of(run: Run) -> Lease:
    """Return the lease by which a run's owner holds it."""
    return Lease(_resource(run.id), run.owner)


def _resource(run_id: int) -> str:
    return f"run {run_id}"


def lock(conn: Connection, run_id: int) -> None:
    """Lock a run until the transaction ends, without owning it. Its workers' commits wait."""
    leases.lock(conn, _resource(run_id))


def lock_unended(conn: Connection, source_id: int) -> None:
    """Lock a source's owned runs, so that none is taken for dead in the middle of a long write."""
    owned = select(runs.c.id).where(runs.c.source_id == source_id, HAS_OWNER)
    for run_id in conn.scalars(owned.order_by(runs.c.id)).all():
        lock(conn, run_id)


def release(conn: Connection, run: Run) -> None:
    """Give up a run's lease, if it is still this owner's."""
    leases.release(conn, *lease_of(run))


def amend(conn: Connection, run_id: int, summary: Summary, *, complete: bool = False) -> None:
    """Store what became of a run that has ended."""
    outcome = {"status": summary.status, "held": summary.held or None, "complete": complete}
    _set(conn, run_id, summary=jsontext.dumps(summary), **outcome)


def renew_lease(conn: Connection, run: Run, seconds: float = leases.LEASE_SECONDS) -> float:
    """Renew the run's lease and return the time, or raise LostRun. Every write for a run starts
    here.

    It also locks the lease, so that the run's workers commit in turn and never deadlock.
    """
    at = now(conn)
    if not leases.renew(conn, lease_of(run), at, seconds):
        raise LostRun
    return at


def begin_sampling(conn: Connection, run_id: int) -> bool:
    """Record that a run asks for more pages to settle a doubt. Return False if it already has."""
    first = update(runs).where(runs.c.id == run_id, runs.c.sampled.is_(None))
    return bool(conn.execute(first.values(sampled=True)).rowcount)


def suspend(conn: Connection, run_id: int, summary: Summary) -> None:
    """Stop a run without ending it, so that it can be resumed."""
    leases.release(conn, _resource(run_id))
    _set(conn, run_id, status=summary.status, summary=jsontext.dumps(summary))


def end(conn: Connection, run_id: int, summary: Summary, *, complete: bool = False) -> None:
    """End a run for good: store its summary, and drop its lease, its cookies and its login."""
    leases.release(conn, _resource(run_id))
    amend(conn, run_id, summary, complete=complete)
    ended_at = func.coalesce(runs.c.ended_at, now(conn))
    _set(conn, run_id, ended_at=ended_at, jobs_to=conn.scalar(_NEWEST_JOB))
    for table in (schema.cookies, schema.logins, schema.affinities):
        conn.execute(delete(table).where(table.c.run_id == run_id))
    queues = schema.queues
    conn.execute(update(queues).where(queues.c.run_id == run_id).values(ready_at=None))


def erase(conn: Connection, run_id: int) -> None:
    """Delete a dry run, and all that it wrote."""
    leases.forget(conn, _resource(run_id))
    jobs, extractions = schema.jobs, schema.extractions
    own_jobs = select(jobs.c.id).where(jobs.c.run_id == run_id)
    own_extractions = select(extractions.c.id).where(extractions.c.run_id == run_id)
    conn.execute(delete(schema.attempts).where(schema.attempts.c.job_id.in_(own_jobs)))
    conn.execute(delete(schema.parts).where(schema.parts.c.extraction_id.in_(own_extractions)))
    for table in (table for table in schema.metadata.sorted_tables if "run_id" in table.c):
        conn.execute(delete(table).where(table.c.run_id == run_id))
    # What it spent stays spent, but a later run may be given its id.
    conn.execute(update(schema.spending).where(schema.spending.c.run == run_id).values(run=None))
    conn.execute(delete(runs).where(runs.c.id == run_id))


def _set(conn: Connection, run_id: int, **values: Any) -> None:
    conn.execute(update(runs).where(runs.c.id == run_id).values(**values))


def lease_renewer(database: Database, run: Run, seconds: float) -> Callable[[], None]:
    """Return a function for long work to call often, which now and then renews the run's lease."""
    renew_at = 0.0

    def renew() -> None:
        nonlocal renew_at
        if time.monotonic() > renew_at:
            renew_at = time.monotonic() + seconds / 5
            with database.write() as conn:
                renew_lease(conn, run, seconds)

    return renew


def sources_with_possible_orphans(conn: Connection, begun_before: float) -> list[int]:
    """Return the sources with an unended run that names an owner, or that began before then."""
    query = select(runs.c.source_id).where(
        runs.c.ended_at.is_(None), HAS_OWNER | (runs.c.started_at < begun_before)
    )
    return sorted(conn.scalars(query.distinct()))
