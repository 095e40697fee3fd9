"""Retry, replay, run, publish and roll back for a server, which can neither fork nor wait.

Each is an errand: a row that says how it stands, and a new process that makes the command's own
call once the source is free. The row holds only ids, so a request cannot choose what code runs.
"""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection

from thresher.api import dead, decisions, redoing, running, times
from thresher.model.errors import AlreadyRunning, Away, ThresherError, UsageError
from thresher.model.summary import Summary
from thresher.run.home import Home
from thresher.run.scheduling import definitions
from thresher.run.scheduling.tasks import Child, describe
from thresher.source.source import Source
from thresher.store import facts, runs, sources
from thresher.store.database import Database
from thresher.store.pages import letters
from thresher.store.scheduling import errands
from thresher.store.scheduling.errands import Kind, State, StoredErrand
from thresher.store.sources import StoredSource

MOST_ALIVE = 20
_POLL_SECONDS, _RENEW_SECONDS = 0.1, 5
_LONGEST_OUTCOME = 1500
_INTERRUPTED = "The console stopped before it ended. Nothing is lost: ask for it again."
# Each errand is a crawl with processes of its own, so one server does only a few at a time.
_places = threading.BoundedSemaphore(4)


@dataclass(frozen=True)
class Errand:
    id: int
    source: str
    kind: Kind
    title: str
    state: State
    asked_by: str
    asked_at: datetime | None
    ended_at: datetime | None
    run: int | None
    outcome: str | None


class _Ending(NamedTuple):
    state: State
    outcome: str
    run: int | None = None


def start(
    home: Home, database: Database, source: StoredSource, kind: Kind, ids: Sequence[int], by: str
) -> Errand:
    """`ids` are those of the dead letters to retry, or of the one run that it is about."""
    with database.write() as conn:
        sources.lock(conn, source.name)
        alive = errands.alive(conn)
        for one in alive:  # a second click is the same wish
            is_alike = (one.source_id, one.kind) == (source.id, kind)
            if is_alike and errands.subjects(conn, one.id) == list(ids):
                return _shown(one)
        if len(alive) >= MOST_ALIVE:
            raise ThresherError(f"{MOST_ALIVE} errands are under way. Let some of them end first.")
        stored = errands.find(conn, errands.add(conn, source.id, kind, _title(kind, ids), ids, by))
    assert stored
    threading.Thread(target=_attend, args=(home, database, stored), daemon=True).start()
    return _shown(stored)


def find(conn: Connection, id: int) -> Errand | None:
    return _shown(stored) if (stored := errands.find(conn, id)) else None


def newest_first(conn: Connection, source: StoredSource | None = None) -> list[Errand]:
    return [_shown(one) for one in errands.newest_first(conn, source.id if source else None)]


def _shown(one: StoredErrand) -> Errand:
    outcome = _INTERRUPTED if one.state == "interrupted" else one.outcome
    when = times.at(one.asked_at), times.at(one.ended_at)
    about = (one.id, one.source, one.kind, one.title, one.state, one.asked_by)
    return Errand(*about, *when, one.run, outcome)


def _title(kind: Kind, ids: Sequence[int]) -> str:
    if kind == "retry":
        return f"Retry {len(ids):,} dead letters" if ids[1:] else f"Retry dead letter {ids[0]}"
    if kind in ("requeue", "retry_flow"):
        return f"{'Requeue job' if kind == 'requeue' else 'Retry flow'} {ids[0]}"
    if kind in ("replay", "run"):
        return "Replay the archive" if kind == "replay" else "A new run"
    return f"{'Publish' if kind == 'publish' else 'Roll back'} run {ids[0]}"


def _attend(home: Home, database: Database, errand: StoredErrand) -> None:
    renewed = 0.0, errand.state

    def pause(state: State) -> None:
        nonlocal renewed
        if time.monotonic() > renewed[0] + _RENEW_SECONDS or state != renewed[1]:
            with suppress(ThresherError), database.write() as conn:
                errands.renew(conn, errand.id, state)
            renewed = time.monotonic(), state
        time.sleep(_POLL_SECONDS)

    ending = None
    try:
        while ending is None:
            while not (_has_its_turn(database, errand) and _places.acquire(blocking=False)):
                pause("waiting")
            try:
                child = Child(partial(_perform, home, errand))
                while (outcome := child.outcome()) is None:
                    pause("running")
            finally:
                _places.release()
            ending = _Ending("failed", outcome[1]) if outcome[1] else outcome[0]
    except ThresherError as error:
        ending = _Ending("failed", str(error))
    with suppress(ThresherError), database.write() as conn:  # else its lease runs out
        errands.end(conn, errand.id, *ending)


def _has_its_turn(database: Database, errand: StoredErrand) -> bool:
    with suppress(Away), database.read() as conn:
        earlier = (one.source_id for one in errands.alive(conn) if one.id < errand.id)
        is_running = any(run.owner for run in runs.unended(conn, errand.source_id))
        return not is_running and errand.source_id not in earlier
    return False


def _perform(home: Home, errand: StoredErrand) -> _Ending | None:
    """In a process of its own. None if another run of the source got in first."""
    with home.open() as database, database.read() as conn:
        ids = errands.subjects(conn, errand.id)
        extracts = errand.kind not in ("publish", "rollback")
        source = _definition(conn, errand.source_id) if extracts else None
    try:
        if source is None:
            return _decide(home, errand.kind, ids[0])
        if errand.kind in ("requeue", "retry_flow"):
            again = redoing.job_again if errand.kind == "requeue" else redoing.flow_again
            done = again(home, source, ids[0])
            return _ending(done.summary, done.account, is_whole=done.is_whole)
        if errand.kind == "retry":
            return _retry(home, source, ids)
        if errand.kind == "run":  # afresh, as an interrupted run followed the old links
            summary = running.run(source, resume=False, home=home.folder)
        else:
            summary = running.replay(source, home=home.folder)
        return _ending(summary, _account(summary))
    except AlreadyRunning:
        return None
    except Exception as error:
        said = describe(error)
        return _Ending("failed", source.secrets.mask(said) if source else said)


def _definition(conn: Connection, source_id: int) -> Source:
    """What the scheduler would run."""
    stored, has_workers = sources.by_id(conn, source_id), facts.find(conn, facts.HAS_WORKERS)
    source = definitions.current(conn, stored, from_file=not has_workers)
    if has_workers and definitions.is_stored_code(source, stored):
        raise UsageError(
            f"{stored.name} has a parser whose file the console lacks, and the console runs no "
            "code from the database. Run the source again, or use the command where its file is."
        )
    return source


def _decide(home: Home, kind: Kind, run: int) -> _Ending:
    if kind == "publish":
        return _ending(summary := decisions.publish(run, home=home.folder), _account(summary))
    records = decisions.rollback(run, home=home.folder)["records"]
    counts = ", ".join(f"{n:,} {change}" for change, n in records.items())
    return _Ending("done", f"Records: {counts}. The source is now in quarantine.", run)


def _retry(home: Home, source: Source, ids: list[int]) -> _Ending:
    summary = dead.retry(source, ids, home=home.folder)
    if summary is None:
        return _Ending("failed", "Nothing was tried, as no kind of page fits those URLs any more.")
    with home.open() as database, database.read() as conn:
        left = sum(one.state != "resolved" for one in letters.by_id(conn, ids))
    said = f"{len(ids) - left:,} mended, {left:,} still failing."
    return _ending(summary, said, is_whole=not left)


def _account(summary: Summary) -> str:
    counts = (f"{n:,} {name}" for name, n in vars(summary.records).items() if n)
    fate = "It is published. " if summary.published else ""
    return f"{fate}Records: {', '.join(counts) or 'none'}."


def _ending(summary: Summary, said: str, *, is_whole: bool = True) -> _Ending:
    state: State = "done" if is_whole and summary.succeeded else "partial"
    held = ["Its run is held, so nothing is published yet."] if summary.held else []
    outcome = " ".join([said, *held, *summary.notes])[:_LONGEST_OUTCOME]
    return _Ending("failed" if summary.status == "failed" else state, outcome, summary.run)
