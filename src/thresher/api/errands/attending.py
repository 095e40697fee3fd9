"""Start an errand, and attend to it from a thread: its turn, its lease and its end."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from sqlalchemy import Connection

from thresher.api.errands.performing import Ending, perform
from thresher.home import Home
from thresher.model.errors import Away, ThresherError
from thresher.queries import times
from thresher.runtime.calls import ProcessCall
from thresher.store import runs, sources
from thresher.store.database import Database
from thresher.store.runtime import errands
from thresher.store.runtime.errands import Kind, State, StoredErrand
from thresher.store.sources import StoredSource

MOST_ALIVE = 20
_POLL_SECONDS, _RENEW_SECONDS = 0.1, 5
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
    when = times.utc(one.asked_at), times.utc(one.ended_at)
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
                child = ProcessCall(partial(perform, home, errand))
                while (outcome := child.outcome()) is None:
                    pause("running")
            finally:
                _places.release()
            ending = Ending("failed", outcome[1]) if outcome[1] else outcome[0]
    except ThresherError as error:
        ending = Ending("failed", str(error))
    with suppress(ThresherError), database.write() as conn:  # else its lease runs out
        errands.end(conn, errand.id, *ending)


def _has_its_turn(database: Database, errand: StoredErrand) -> bool:
    with suppress(Away), database.read() as conn:
        earlier = (one.source_id for one in errands.alive(conn) if one.id < errand.id)
        is_running = any(run.owner for run in runs.unended(conn, errand.source_id))
        return not is_running and errand.source_id not in earlier
    return False
