"""Register sources, ask for runs, and run the scheduler."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection

from thresher.api import lookup, source_files
from thresher.api.lookup import Folder, NeverRun, SourceName
from thresher.api.running import parked_error
from thresher.home import Home
from thresher.model.errors import Terminated, UsageError
from thresher.model.table import Row
from thresher.runtime import definitions, firings
from thresher.runtime.lifecycle import source_names
from thresher.runtime.periodic_tasks import PeriodicTask
from thresher.runtime.scheduler import Scheduler
from thresher.runtime.service import Service
from thresher.runtime.status import Log, ServiceStatus
from thresher.runtime.timetable import Timetable
from thresher.source.load import load_stored
from thresher.source.source import Source
from thresher.source.variables import NOT_STORED
from thresher.store import clock, sources
from thresher.store.database import now
from thresher.store.published import sharing
from thresher.store.runtime import nodes, tasks
from thresher.store.runtime import schedules as stored_schedules

CONCURRENCY = 4

# Sources and chores are listed with the same keys.
_BLANK_SCHEDULE: Row = dict.fromkeys(("source", "chore", "schedule", "next", "last", "queued")) | {
    "running": False,
    "paused": False,
    "enabled": True,
    "error": None,
    "retry_at": None,
    "cadences": [],
}


class Enqueued(NamedTuple):
    """What `enqueue` queued, and whether anything is alive to run it."""

    source: str
    kind: str  # full or crawl, with whatever it joined
    coalesced: bool
    scheduler_alive: bool


def add(*given: SourceName, replace: bool = False, home: Folder = None) -> list[Source]:
    """Check and register sources without running them. If one is wrong, none is added.

    A folder stands for its YAML files. With `replace`, a file takes over the name and the data of
    another source that has its name.
    """
    loaded = [lookup.definition(name, home) for name in source_files.expand(given, home)]
    source_files.refuse_one_name_twice(loaded)
    files = {source.name: source for source in loaded}
    with _transaction(home) as conn:
        for name in sorted(files):  # one order of locks
            if replace:
                sources.lock(conn, name)
                source_names.set_owner(conn, files[name])
            definitions.register(conn, files[name], as_added=True)
    return list(files.values())


@contextmanager
def _transaction(home: Folder) -> Iterator[Connection]:
    with Home.find(home).open() as database:
        clock.handle_jumps(database)
        with database.write() as conn:
            yield conn


def caveats(source: Source) -> list[str]:
    """List what a worker will need for this source that its stored copy does not hold."""
    found = ["its parser runs only on workers with --allow-parsers."] if source.parsers else []
    if source.spec.fetch.tls and source.spec.fetch.tls.cert:
        found.append(
            "its client certificate is not stored, so only a worker that has the same files or "
            "variables can run it."
        )
    with suppress(UsageError):
        unset = load_stored(source.name, source.text, source.files).unset
        if any(problem.message == NOT_STORED for problem in unset):
            found.append(
                "a credential that is written in the file is not stored, so only a worker that has "
                "the file can run it. Write it as a ${VARIABLE}."
            )
    return found


def enqueue(source: SourceName, *, due: bool = False, home: Folder = None) -> Enqueued:
    """Ask for a full run, or with `due` for one of the pages that are due."""
    added = _added_under_the_name(source, home)
    loaded = None if added else lookup.definition(source, home)
    with _transaction(home) as conn:
        name = loaded.name if loaded else str(source)
        source_id = _register_to_run(conn, loaded) if loaded else sources.lock(conn, name)
        if not Timetable.decode(stored_schedules.lock(conn, source_id).timetable).enabled:
            raise parked_error(name)
        stored_schedules.change(conn, source_id, retry_at=0)
        coalesced = tasks.queue_run(conn, source_id, "crawl" if due else "full", True, now(conn))
        queued = tasks.queued_run(conn, source_id)
        assert queued
        return Enqueued(name, queued.kind, coalesced, nodes.is_queue_served(conn))


def _added_under_the_name(source: SourceName, home: Folder) -> bool:
    if lookup.name_of(source) != source:
        return False
    with suppress(NeverRun), lookup.stored(source, home) as (_, found):
        return bool(found.added)
    return False


def _register_to_run(conn: Connection, source: Source) -> int:
    if source.spec.enabled and definitions.would_replace(conn, source):
        Log().say(
            f"{source.path} differs from the {source.name} that was added, and replaces it.", True
        )
    return definitions.register(conn, source, as_added=True)


def pause(source: SourceName, *, home: Folder = None) -> str:
    """Stop a source's scheduled runs, and return its name."""
    return _set_paused(source, True, home)


def resume(source: SourceName, *, home: Folder = None) -> str:
    """Undo `pause`, and return the source's name. The firings that it missed make one run."""
    return _set_paused(source, False, home)


def _set_paused(source: SourceName, paused: bool, home: Folder) -> str:
    with (
        suppress(NeverRun),
        lookup.stored(source, home) as (database, found),
        database.write() as conn,
    ):
        sharing.refuse_as_source(conn, found.name)
        sources.change(conn, found.id, paused=paused)
        firings.plan(conn, found.id)
        return found.name
    loaded = lookup.definition(source, home)
    # In one transaction, or a scheduler might start it in between.
    with Home.find(home).open() as database, database.write() as conn:
        source_id = definitions.register(conn, loaded)
        sources.change(conn, source_id, paused=paused)
        firings.plan(conn, source_id)
    return loaded.name


def scheduler(
    *,
    once: bool = False,
    concurrency: int = CONCURRENCY,
    no_runs: bool = False,
    periodic: Sequence[PeriodicTask] = (),
    stop: threading.Event | None = None,
    status: ServiceStatus | None = None,
    home: Folder = None,
) -> bool:
    """Run schedules, the queue and chores until `stop` is set, or with `once` what is due now.

    It logs to `thresher.scheduler`. It returns False if, under `once`, a run did not succeed.
    """
    if concurrency < 1:
        raise UsageError("--concurrency is the most runs at a time. Give 1 or more.")
    place, stop = Home.find(home), stop or threading.Event()
    with place.open() as database:
        service = Service(place, database, "scheduler", status)
        loop = Scheduler(service, periodic, 0 if no_runs else concurrency)
        loop.attach()
        try:
            with service.running(loops=not once):
                if once:
                    return loop.run_once(stop)
                service.wait(stop)
        except Terminated:
            if not stop.is_set():
                raise
    return not once


def schedules(*, periodic: Sequence[PeriodicTask] = (), home: Folder = None) -> list[Row]:
    """List each source that is scheduled, queued, paused or broken, and then each chore."""
    from thresher.queries.schedules import list_schedules

    place = Home.find(home)
    if not place.exists:
        return []
    with place.open() as database, database.read() as conn:
        found = list_schedules(conn, periodic, reread=True)
    rows = msgspec.to_builtins([*found.items, *found.chores])
    return [{key: row.get(key, blank) for key, blank in _BLANK_SCHEDULE.items()} for row in rows]
