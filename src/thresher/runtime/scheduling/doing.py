"""From requests to runs: take one, run it, settle it. It leaves the queue only once it is done."""

from collections.abc import Container
from typing import NamedTuple

from sqlalchemy import Connection

from thresher.home import Home
from thresher.model import events, jsontext
from thresher.model.errors import AlreadyRunning, ThresherError
from thresher.model.summary import Summary
from thresher.runtime import definitions
from thresher.runtime.calls import describe
from thresher.runtime.local_run import Caller, execute
from thresher.source.source import Source
from thresher.store import runs, sources
from thresher.store.database import Database, now
from thresher.store.outbox import producer
from thresher.store.runtime import requests, schedulers, schedules
from thresher.store.runtime.requests import Request

_FIRST_WAIT, _LONGEST_WAIT = 30, 3600
ABANDONED = "its scheduler died during the run"


class Ran(NamedTuple):
    """How a run ended, in brief."""

    run: int
    succeeded: bool
    account: str
    resumed: bool = False

    @classmethod
    def of(cls, summary: Summary, source: Source) -> "Ran":
        account = source.secrets.mask(_account(summary))
        return cls(summary.run, summary.succeeded, account, summary.resumed)


def take(
    database: Database, owner: str, skip: Container[int] = (), asked_by: float | None = None
) -> Request | None:
    """The most urgent request whose source is not running. `owner` must keep up its `beat`."""
    wanted = (
        one.source_id
        for one in startable(database)
        if one.source_id not in skip and (asked_by is None or one.first_at <= asked_by)
    )
    return next(filter(None, (take_that_of(database, owner, id) for id in wanted)), None)


def startable(database: Database) -> list[Request]:
    with database.read() as conn:
        return [
            one
            for one in requests.ready(conn, now(conn))
            if not any(run.owner for run in runs.unended(conn, one.source_id))
        ]


def take_that_of(database: Database, owner: str, source_id: int) -> Request | None:
    with database.write() as conn:
        schedules.lock(conn, source_id)
        # Another scheduler, or a pause, may have come between the look and the lock.
        still = (one for one in requests.ready(conn, now(conn)) if one.source_id == source_id)
        if request := next(still, None):
            if not _was_done_meanwhile(conn, request):
                return requests.take(conn, request, owner)
            requests.remove(conn, request)
            schedules.change(conn, source_id, failures=0, error=None)
    return None


def _was_done_meanwhile(conn: Connection, request: Request) -> bool:
    run = schedules.last_run(conn, request.source_id, request.kind)
    return bool(run and run.started_at >= request.last_at and run.by_hand >= request.by_hand)


def perform(home: Home, request: Request, *, from_file: bool = True) -> Ran | None:
    """None if another run of the source got in first. What it raises holds no secret."""
    with home.open() as database, database.read() as conn:
        stored = sources.by_id(conn, request.source_id)
        source = definitions.current(conn, stored, from_file=from_file)
    if not source.spec.enabled or (not from_file and definitions.is_stored_code(source, stored)):
        return None
    try:
        source.require_secrets()
        source.require_extras()
        summary = execute(home, source, request.options, Caller(may_fork=True))
    except AlreadyRunning:
        return None
    except Exception as error:
        raise ThresherError(source.secrets.mask(describe(error))) from None
    return Ran.of(summary, source)


def _account(summary: Summary) -> str:
    def counted(counts: object) -> str:
        found = (f"{n:,} {name.replace('_', ' ')}" for name, n in vars(counts).items() if n)
        return ", ".join(found) or "none"

    held = f", held ({', '.join(dict.fromkeys(one.check for one in summary.checks))})"
    fate = held if summary.held else ", published" if summary.published else ", not published"
    return (
        f"{summary.status}{fate}; pages: {counted(summary.pages)}; "
        f"records: {counted(summary.records)}; {summary.seconds:.1f} s"
    )


def settle(
    conn: Connection, request: Request, ran: Ran | None = None, error: str | None = None
) -> float:
    """Unless it ran, it goes back to the queue. Returns the seconds that it must wait there."""
    source_id = request.source_id
    failures = schedules.lock(conn, source_id).failures + 1
    if not requests.remove(conn, request):
        return 0
    # What ran may have been an interrupted crawl, which does not do for a full run.
    last = schedules.last_run(conn, source_id, request.kind)
    if ran is None or (ran.resumed and not (last and last.id >= ran.run)):
        requests.ask(conn, request)
    if error is None:
        schedules.change(conn, source_id, **({"failures": 0, "error": None} if ran else {}))
        return 0
    # One death may be chance, so the first retry does not wait.
    wait = min(_FIRST_WAIT << min(failures - 2, 20), _LONGEST_WAIT) if failures > 1 else 0
    error = jsontext.storable(error)
    if failures == 2:
        producer.emit(conn, source_id, None, events.RUN_STUCK, {"error": error})
    schedules.change(conn, source_id, failures=failures, retry_at=now(conn) + wait, error=error)
    return wait


def reclaim(
    database: Database, owner: str, running: Container[int] = (), *, trust_leases: bool = True
) -> list[int]:
    """Settle the requests that nobody is doing, and return the sources of dead schedulers.

    So too what `owner` took and is not `running`, as when the answer to its commit was lost.
    Just after an outage every lease has run out, and says nothing.
    """
    with database.read() as conn:
        # In this order, as whoever has taken a request was alive before it did.
        taken = requests.every_taken(conn)
        alive = schedulers.alive_or_working(conn) if taken else set()
        fleets = {one.run_id: runs.find(conn, one.run_id) for one in taken if one.run_id}
    abandoned = []
    for request in taken:
        ran = error = None
        if request.run_id:
            run = fleets[request.run_id]
            if run and run.ended and run.summary and run.summary.status != "aborted":
                ran = Ran(run.id, run.summary.succeeded, "", run.summary.resumed)
            elif run and (run.owner or not trust_leases):
                continue
        elif request.owner == owner:
            if request.source_id in running:
                continue
        elif request.owner in alive or not trust_leases:
            continue
        else:
            error = ABANDONED
            abandoned.append(request.source_id)
        with database.write() as conn:
            settle(conn, request, ran, error)
    return abandoned
